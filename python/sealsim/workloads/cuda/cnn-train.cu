// Trains or tests a convolutional network on 32 x 32 images, with Graviton's 11 layers.
// small: 2 1 1
// default: 200 4 1
// large: 200 200 1
//
// Each step copies a whole batch, and computes on as many of its images as the second argument
// says.
#include "layers.h"

constexpr int IMAGE = 32, COLOURS = 3, CLASSES = 10, FILTER = 5, WINDOW = 3;

// Lays out each 5 x 5 patch of an image as a column, with zeros past the edge.
struct Unfold {
  float *image, *patches;
  int side;
  BOTH void operator()(int i) const {
    int area = side * side, x = i % side, y = i / side % side, channel = i / area;
    float *to = patches + channel * FILTER * FILTER * area + i % area;
    for (int v = y - FILTER / 2; v <= y + FILTER / 2; v++) {
      for (int u = x - FILTER / 2; u <= x + FILTER / 2; u++, to += area) {
        bool inside = u >= 0 && u < side && v >= 0 && v < side;
        *to = inside ? image[channel * area + v * side + u] : 0;
      }
    }
  }
};

struct Fold {
  float *patches, *image;
  int side;
  BOTH void operator()(int i) const {
    int area = side * side, x = i % side, y = i / side % side;
    float *from = patches + i / area * FILTER * FILTER * area, sum = 0;
    for (int v = y + FILTER / 2; v >= y - FILTER / 2; v--) {
      for (int u = x + FILTER / 2; u >= x - FILTER / 2; u--, from += area) {
        if (u >= 0 && u < side && v >= 0 && v < side) sum += from[v * side + u];
      }
    }
    image[i] = sum;
  }
};

// One image at a time, which is what makes for so many short kernels.
template <bool GPU>
struct Convolution : Weighted<GPU> {
  using Weighted<GPU>::in, Weighted<GPU>::out, Weighted<GPU>::weights, Weighted<GPU>::biases;
  const int side, area, filters, depth;
  Blob<GPU> patches;

  Convolution(Activation<GPU> &in, int side, int filters, Random &random)
      : Weighted<GPU>(in, filters * side * side, filters,
                      in.width / (side * side) * FILTER * FILTER, side * side, random),
        side(side),
        area(side * side),
        filters(filters),
        depth(weights.values.count / filters),
        patches(depth * area) {}

  void forward(int images) override {
    for (int image = 0; image < images; image++) {
      Matrix y = by_rows(out.values + image * out.width, area);
      multiply<GPU>(filters, area, depth, by_rows(weights.values, depth), unfold(image), false, y);
      multiply<GPU>(filters, area, 1, by_rows(biases.values, 1), by_rows(this->ones, area), true,
                    y);
    }
  }

  void backward(int images, bool first) override {
    for (int image = 0; image < images; image++) {
      Matrix dy = by_rows(out.gradient + image * out.width, area),
             w = by_rows(weights.values, depth);
      sum_rows<GPU>(filters, area, dy, true, biases.gradient);
      multiply<GPU>(filters, depth, area, dy, unfold(image).transposed(), true,
                    by_rows(weights.gradient, depth));
      if (first) continue;
      multiply<GPU>(depth, area, filters, w.transposed(), dy, false, by_rows(patches, area));
      for_each<GPU>(in.width, Fold{patches, in.gradient + image * in.width, side});
    }
  }

  Matrix unfold(int image) {
    for_each<GPU>(in.width, Unfold{in.values + image * in.width, patches, side});
    return by_rows(patches, area);
  }
};

// 3 x 3 windows over planes of `side` x `side`: either two apart, or one around each value.
struct Windows {
  int side, stride;

  // Calls `visit` with the index of each input of output `i`.
  template <typename Visit>
  BOTH void inputs(int i, Visit visit) const {
    int n = side / stride, x = i % n * stride - margin(), y = i / n % n * stride - margin();
    for (int v = max(y, 0); v < min(y + WINDOW, side); v++) {
      for (int u = max(x, 0); u < min(x + WINDOW, side); u++)
        visit((i / (n * n) * side + v) * side + u);
    }
  }

  // And with the index of each output that input `i` is part of.
  template <typename Visit>
  BOTH void outputs(int i, Visit visit) const {
    int n = side / stride, x = i % side + margin(), y = i / side % side + margin();
    for (int v = first(y); v <= min(y / stride, n - 1); v++) {
      for (int u = first(x); u <= min(x / stride, n - 1); u++)
        visit((i / (side * side) * n + v) * n + u);
    }
  }

  BOTH int margin() const { return stride == 1; }
  BOTH int first(int at) const { return at < WINDOW ? 0 : (at - WINDOW) / stride + 1; }
};

struct Pool {
  Windows windows;
  bool greatest;
  float *x, *y;
  BOTH void operator()(int i) const {
    float most = -INFINITY, sum = 0;
    windows.inputs(i, [&](int at) { most = fmaxf(most, x[at]), sum += x[at]; });
    y[i] = greatest ? most : sum / (WINDOW * WINDOW);
  }
};

struct Unpool {
  Pool pool;
  float *dy, *dx;
  BOTH void operator()(int i) const {
    float sum = 0;
    pool.windows.outputs(i, [&](int at) {
      sum += pool.greatest ? (pool.y[at] == pool.x[i] ? dy[at] : 0) : dy[at] / (WINDOW * WINDOW);
    });
    dx[i] = sum;
  }
};

template <bool GPU>
struct Pooling : Layer<GPU> {
  using Layer<GPU>::in, Layer<GPU>::out;
  const Pool pool;

  Pooling(Activation<GPU> &in, int side, bool greatest)
      : Layer<GPU>(in, in.width / 4), pool{{side, 2}, greatest, in.values, out.values} {}
  void forward(int images) override { for_each<GPU>(images * out.width, pool); }
  void backward(int images, bool) override {
    for_each<GPU>(images * in.width, Unpool{pool, out.gradient, in.gradient});
  }
};

constexpr float ALPHA = 5e-5f, BETA = 0.75f;

struct Product {
  float *a, *b, *out;
  BOTH void operator()(int i) const { out[i] = a[i] * b[i]; }
};

struct Damp {
  float *mean, *factor;
  BOTH void operator()(int i) const { factor[i] = powf(1 + ALPHA * mean[i], -BETA); }
};

struct MeanGradient {
  float *y, *dy, *mean, *out;
  BOTH void operator()(int i) const {
    out[i] = -ALPHA * BETA * dy[i] * y[i] / (1 + ALPHA * mean[i]);
  }
};

struct InputGradient {
  float *x, *dy, *factor, *dx;
  BOTH void operator()(int i) const { dx[i] = dy[i] * factor[i] + 2 * x[i] * dx[i]; }
};

// Local response normalisation: y = x (1 + alpha m)^-beta, where m is the mean square around x.
template <bool GPU>
struct Normalisation : Layer<GPU> {
  using Layer<GPU>::in, Layer<GPU>::out;
  Blob<GPU> scratch, mean, factor;
  const Pool pool;

  Normalisation(Activation<GPU> &in, int side)
      : Layer<GPU>(in, in.width),
        scratch(in.values.count),
        mean(in.values.count),
        factor(in.values.count),
        pool{{side, 1}, false, scratch, mean} {}

  void forward(int images) override {
    int count = images * in.width;
    for_each<GPU>(count, Product{in.values, in.values, scratch});
    for_each<GPU>(count, pool);
    for_each<GPU>(count, Damp{mean, factor});
    for_each<GPU>(count, Product{in.values, factor, out.values});
  }

  void backward(int images, bool) override {
    int count = images * in.width;
    for_each<GPU>(count, MeanGradient{out.values, out.gradient, mean, scratch});
    for_each<GPU>(count, Unpool{pool, scratch, in.gradient});
    for_each<GPU>(count, InputGradient{in.values, out.gradient, factor, in.gradient});
  }
};

struct Relu {
  BOTH static float at(float x) { return fmaxf(x, 0); }
  BOTH static float slope(float y) { return y > 0; }
};

// Gives one image's loss, and its gradient.
struct Softmax {
  float *scores, *labels, *losses, *gradient, scale;
  BOTH void operator()(int image) const {
    int first = image * CLASSES, label = first + static_cast<int>(labels[image] * CLASSES);
    float most = -INFINITY, sum = 0;
    for (int i = first; i < first + CLASSES; i++) most = fmaxf(most, scores[i]);
    for (int i = first; i < first + CLASSES; i++) sum += expf(scores[i] - most);
    for (int i = first; i < first + CLASSES; i++) {
      gradient[i] = scale * (expf(scores[i] - most) / sum - (i == label));
    }
    losses[image] = most + logf(sum) - scores[label];
  }
};

template <bool GPU>
struct Classifier {
  Network<GPU> network;
  Blob<GPU> labels, losses, sum;
  std::vector<float> pixels, classes;

  explicit Classifier(int batch)
      : network(batch, COLOURS * IMAGE * IMAGE),
        labels(batch),
        losses(batch),
        sum(1),
        pixels(Random(2).units(network.input.values.count)),
        classes(Random(3).units(batch)) {
    Random random(1);
    for (int side : {IMAGE, IMAGE / 2, IMAGE / 4}) {
      network.template add<Convolution<GPU>>(side, side == IMAGE / 4 ? 64 : 32, random);
      network.template add<Pooling<GPU>>(side, side == IMAGE);
      network.template add<Neuron<GPU, Relu>>();
    }
    network.template add<Normalisation<GPU>>(IMAGE / 8);
    network.template add<Dense<GPU>>(CLASSES, random);
  }

  float step(int images, bool training) {
    Activation<GPU> &scores = network.output();
    network.input.values.upload(pixels);
    labels.upload(classes);
    network.forward(images);
    for_each<GPU>(images, Softmax{scores.values, labels, losses, scores.gradient, 1.0f / images});
    sum_rows<GPU>(1, images, by_rows(losses, images), false, sum);
    float loss = sum.download()[0] / images;
    if (training) {
      network.learn(images);
    } else {
      // A test's accuracy is worked out on the host.
      scores.values.download();
    }
    return loss;
  }
};

int main(int argc, char **argv) {
  Arguments arguments(argc, argv);
  int batch = arguments.next("batch size", 4096), images = arguments.next("images", batch);
  int steps = arguments.next("steps", 100000);
  return compare<Classifier>(batch, images, steps, !arguments.last_is("test", "train"));
}
