// What the two training programs share: blobs, a little BLAS, a dense layer and the optimiser.
// Work is cut into launches as the Caffe framework cuts it. A network is a template, built once for
// the GPU and once for the host, whose results are compared.
#pragma once

#include <cuda_profiler_api.h>

#include <algorithm>
#include <memory>

#include "common.h"

#define BOTH __host__ __device__

template <bool GPU>
class Blob {
 public:
  explicit Blob(int count) : count(count), store_(count) {}

  operator float *() {
    if constexpr (GPU) {
      return store_;
    } else {
      return store_.data();
    }
  }

  void upload(const std::vector<float> &values) {
    if constexpr (GPU) {
      store_.upload(values);
    } else {
      std::copy_n(values.begin(), count, store_.begin());
    }
  }

  std::vector<float> download() const {
    if constexpr (GPU) {
      return store_.download();
    } else {
      return store_;
    }
  }

  const int count;

 private:
  std::conditional_t<GPU, DeviceArray<float>, std::vector<float>> store_;
};

template <typename Work>
__global__ void each(int count, Work work) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) work(i);
}

template <bool GPU, typename Work>
void for_each(int count, Work work) {
  if constexpr (GPU) {
    each<<<blocks_for(count, 512), 512>>>(count, work);
  } else {
    for (int i = 0; i < count; i++) work(i);
  }
}

struct Fill {
  float *out, value;
  BOTH void operator()(int i) const { out[i] = value; }
};

// y = a x + b y
struct Blend {
  float a, *x, b, *y;
  BOTH void operator()(int i) const { y[i] = a * x[i] + b * y[i]; }
};

// A view of a matrix, or of its transpose.
struct Matrix {
  float *values;
  int row_step, column_step;

  BOTH float &operator()(int row, int column) const {
    return values[row * row_step + column * column_step];
  }
  Matrix transposed() const { return {values, column_step, row_step}; }
};

inline Matrix by_rows(float *values, int columns) { return {values, columns, 1}; }

// The blocking of MAGMA's SGEMM, which the Graviton paper uses. Like it, a block fetches its next
// strips into registers while it works on those in shared memory.
constexpr int SIDE = 16, SHARE = 6, TILE = SIDE * SHARE;

// One thread's part in bringing strips of a matrix to shared memory. Neighbouring threads read
// neighbouring values, whichever way the matrix lies.
struct StripLoader {
  Matrix from;
  int top, rows, depth, k, lane;
  float values[SHARE];

  __device__ StripLoader(Matrix from, int top, int rows, int depth)
      : from(from), top(top), rows(rows), depth(depth) {
    k = from.column_step == 1 ? threadIdx.x : threadIdx.y;
    lane = from.column_step == 1 ? threadIdx.y : threadIdx.x;
  }

  // Past the edge it reads the edge again, so that the loads need no branches.
  __device__ void fetch(int base) {
#pragma unroll
    for (int i = 0; i < SHARE; i++) {
      values[i] = from(min(top + lane + i * SIDE, rows - 1), min(base + k, depth - 1));
    }
  }

  __device__ void store(float (*strip)[TILE + 1], int base) const {
#pragma unroll
    for (int i = 0; i < SHARE; i++) strip[k][lane + i * SIDE] = base + k < depth ? values[i] : 0;
  }
};

// PTX puts each load just before its use, and leaves it to the assembler to overlap them. sealsim
// times the PTX, so this keeps the loads together, as they would be on a GPU.
__device__ inline void load_together(float (&a)[SHARE], float (&b)[SHARE]) {
  asm volatile(""
               : "+f"(a[0]), "+f"(a[1]), "+f"(a[2]), "+f"(a[3]), "+f"(a[4]), "+f"(a[5]), "+f"(b[0]),
                 "+f"(b[1]), "+f"(b[2]), "+f"(b[3]), "+f"(b[4]), "+f"(b[5]));
}

__global__ void multiply_tiles(int m, int n, int depth, Matrix a, Matrix b_transposed, bool add,
                               Matrix c) {
  __shared__ float left[SIDE][TILE + 1], right[SIDE][TILE + 1];
  int x = threadIdx.x, y = threadIdx.y, top = blockIdx.y * TILE, start = blockIdx.x * TILE;
  StripLoader from_a(a, top, m, depth), from_b(b_transposed, start, n, depth);
  float sum[SHARE][SHARE] = {};
  auto accumulate = [&](int k) {
    float column[SHARE], row[SHARE];
    for (int i = 0; i < SHARE; i++) column[i] = left[k][y + i * SIDE];
    for (int j = 0; j < SHARE; j++) row[j] = right[k][x + j * SIDE];
    load_together(column, row);
    for (int i = 0; i < SHARE; i++) {
      for (int j = 0; j < SHARE; j++) sum[i][j] += column[i] * row[j];
    }
  };
  from_a.fetch(0);
  from_b.fetch(0);
  for (int base = 0; base < depth; base += SIDE) {
    from_a.store(left, base);
    from_b.store(right, base);
    __syncthreads();
    if (base + SIDE < depth) {
      from_a.fetch(base + SIDE);
      from_b.fetch(base + SIDE);
#pragma unroll
      for (int k = 0; k < SIDE; k++) accumulate(k);
    } else {
      for (int k = 0; k < depth - base; k++) accumulate(k);
    }
    __syncthreads();
  }
#pragma unroll
  for (int i = 0; i < SHARE; i++) {
#pragma unroll
    for (int j = 0; j < SHARE; j++) {
      int row = top + y + i * SIDE, column = start + x + j * SIDE;
      if (row < m && column < n) c(row, column) = sum[i][j] + (add ? c(row, column) : 0);
    }
  }
}

// C = A B, or C += A B. A has m rows and `depth` columns, and B has n columns.
template <bool GPU>
void multiply(int m, int n, int depth, Matrix a, Matrix b, bool add, Matrix c) {
  if constexpr (GPU) {
    dim3 grid(blocks_for(n, TILE), blocks_for(m, TILE));
    multiply_tiles<<<grid, dim3(SIDE, SIDE)>>>(m, n, depth, a, b.transposed(), add, c);
  } else {
    for (int row = 0; row < m; row++) {
      for (int column = 0; column < n; column++) {
        float sum = 0;
        for (int k = 0; k < depth; k++) sum += a(row, k) * b(k, column);
        c(row, column) = sum + (add ? c(row, column) : 0);
      }
    }
  }
}

constexpr int SUMMERS = 128;

__global__ void sum_each_row(int columns, Matrix a, bool add, float *out) {
  __shared__ float part[SUMMERS];
  int t = threadIdx.x, row = blockIdx.x;
  float sum = 0;
  for (int column = t; column < columns; column += SUMMERS) sum += a(row, column);
  part[t] = sum;
  for (int half = SUMMERS / 2; half > 0; half /= 2) {
    __syncthreads();
    if (t < half) part[t] += part[t + half];
  }
  if (t == 0) out[row] = part[0] + (add ? out[row] : 0);
}

template <bool GPU>
void sum_rows(int rows, int columns, Matrix a, bool add, float *out) {
  if constexpr (GPU) {
    sum_each_row<<<rows, SUMMERS>>>(columns, a, add, out);
  } else {
    for (int row = 0; row < rows; row++) {
      double sum = add ? out[row] : 0;
      for (int column = 0; column < columns; column++) sum += a(row, column);
      out[row] = static_cast<float>(sum);
    }
  }
}

// The sum of a matrix, brought to the host.
template <bool GPU>
float total(int rows, int columns, float *values, Blob<GPU> &row_sums, Blob<GPU> &result) {
  sum_rows<GPU>(rows, columns, by_rows(values, columns), false, row_sums);
  sum_rows<GPU>(1, rows, by_rows(row_sums, rows), false, result);
  return result.download()[0];
}

// Weights or biases, trained by gradient descent with momentum and decay.
template <bool GPU>
struct Parameter {
  Blob<GPU> values, gradient, velocity;

  Parameter(int count, int inputs, Random &random)
      : values(count), gradient(count), velocity(count) {
    std::vector<float> initial = random.units(count);
    for (float &value : initial) value = (2 * value - 1) * std::sqrt(3.0f / inputs);
    values.upload(initial);
    for_each<GPU>(count, Fill{gradient, 0});
    for_each<GPU>(count, Fill{velocity, 0});
  }

  void descend() {
    constexpr float RATE = 0.001f, MOMENTUM = 0.9f, DECAY = 0.0005f;
    for_each<GPU>(values.count, Blend{DECAY, values, 1, gradient});
    for_each<GPU>(values.count, Blend{RATE, gradient, MOMENTUM, velocity});
    for_each<GPU>(values.count, Blend{-1, velocity, 1, values});
    for_each<GPU>(values.count, Fill{gradient, 0});
  }
};

// What lies between two layers: a row for each image.
template <bool GPU>
struct Activation {
  Blob<GPU> values, gradient;
  const int width;

  Activation(int batch, int width)
      : values(elements(batch, width)), gradient(batch * width), width(width) {}
};

template <bool GPU>
struct Layer {
  Activation<GPU> &in;
  Activation<GPU> out;

  Layer(Activation<GPU> &in, int width) : in(in), out(in.values.count / in.width, width) {}
  virtual ~Layer() = default;
  virtual void forward(int images) = 0;
  // The first layer leaves its input's gradient alone.
  virtual void backward(int images, bool first) = 0;
};

// A layer with weights, whose biases are spread by a product with a row of ones.
template <bool GPU>
struct Weighted : Layer<GPU> {
  Parameter<GPU> weights, biases;
  Blob<GPU> ones;

  Weighted(Activation<GPU> &in, int width, int outputs, int inputs, int spread, Random &random)
      : Layer<GPU>(in, width),
        weights(outputs * inputs, inputs, random),
        biases(outputs, inputs, random),
        ones(spread) {
    for_each<GPU>(spread, Fill{ones, 1});
  }
};

template <bool GPU>
struct Dense : Weighted<GPU> {
  using Weighted<GPU>::in, Weighted<GPU>::out, Weighted<GPU>::weights, Weighted<GPU>::biases;

  Dense(Activation<GPU> &in, int width, Random &random)
      : Weighted<GPU>(in, width, width, in.width, in.values.count / in.width, random) {}

  void forward(int images) override {
    Matrix y = by_rows(out.values, out.width), w = by_rows(weights.values, in.width);
    multiply<GPU>(images, out.width, in.width, by_rows(in.values, in.width), w.transposed(), false,
                  y);
    multiply<GPU>(images, out.width, 1, by_rows(this->ones, 1), by_rows(biases.values, out.width),
                  true, y);
  }

  void backward(int images, bool first) override {
    Matrix dy = by_rows(out.gradient, out.width), x = by_rows(in.values, in.width);
    multiply<GPU>(out.width, in.width, images, dy.transposed(), x, true,
                  by_rows(weights.gradient, in.width));
    sum_rows<GPU>(out.width, images, dy.transposed(), true, biases.gradient);
    if (first) return;
    multiply<GPU>(images, in.width, out.width, dy, by_rows(weights.values, in.width), false,
                  by_rows(in.gradient, in.width));
  }
};

// A function of each value. `Curve` gives it, and its slope in terms of its result.
template <bool GPU, typename Curve>
struct Neuron : Layer<GPU> {
  using Layer<GPU>::in, Layer<GPU>::out;

  struct Apply {
    float *x, *y;
    BOTH void operator()(int i) const { y[i] = Curve::at(x[i]); }
  };
  struct Derive {
    float *y, *dy, *dx;
    BOTH void operator()(int i) const { dx[i] = dy[i] * Curve::slope(y[i]); }
  };

  explicit Neuron(Activation<GPU> &in) : Layer<GPU>(in, in.width) {}
  void forward(int images) override {
    for_each<GPU>(images * in.width, Apply{in.values, out.values});
  }
  void backward(int images, bool) override {
    for_each<GPU>(images * in.width, Derive{out.values, out.gradient, in.gradient});
  }
};

template <bool GPU>
struct Network {
  Activation<GPU> input;
  std::vector<std::unique_ptr<Layer<GPU>>> layers;
  std::vector<Weighted<GPU> *> weighted;

  Network(int batch, int width) : input(batch, width) {}

  Activation<GPU> &output() { return layers.empty() ? input : layers.back()->out; }

  template <typename Kind, typename... Rest>
  void add(Rest &&...rest) {
    auto layer = std::make_unique<Kind>(output(), rest...);
    if constexpr (std::is_base_of_v<Weighted<GPU>, Kind>) weighted.push_back(layer.get());
    layers.push_back(std::move(layer));
  }

  void forward(int images) {
    for (auto &layer : layers) layer->forward(images);
  }

  // Starts from the output's gradient.
  void learn(int images) {
    for (size_t i = layers.size(); i-- > 0;) layers[i]->backward(images, i == 0);
    for (Weighted<GPU> *layer : weighted) {
      layer->weights.descend();
      layer->biases.descend();
    }
  }
};

// Runs a model on the GPU and on the host. The first layer's biases depend on every gradient, so
// they and the losses stand for the whole result. Training must also lower the loss. The steps are
// the region of interest.
template <template <bool> class Model>
int compare(int batch, int images, int steps, bool training) {
  Model<true> gpu(batch);
  Model<false> host(images);
  std::vector<float> got, wanted;
  CHECK(cudaProfilerStart());
  for (int step = 0; step < steps; step++) {
    got.push_back(gpu.step(images, training));
    wanted.push_back(host.step(images, training));
  }
  CHECK(cudaProfilerStop());
  expect("loss", got, wanted, 1e-3);

  std::vector<float> moved = host.network.weighted[0]->biases.velocity.download();
  float scale = 0;
  for (float value : moved) scale = std::max(scale, std::fabs(value));
  expect("velocity", gpu.network.weighted[0]->biases.velocity.download(), moved, 1e-2, scale);
  if (training && !(host.step(images, false) < wanted[0])) {
    puts("FAIL: training did not lower the loss");
    return 1;
  }
  return pass();
}
