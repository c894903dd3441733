// Inference on batches of 28 x 28 images: a convolution, a subsampling and a dense layer.
// small: 4 2
// default: 256 1
// large: 2304 2
#include "common.h"

constexpr int SIDE = 28, FILTER = 5, MAPS = 6, MAP = SIDE - FILTER + 1;
constexpr int WINDOW = 4, POOLED = MAP / WINDOW, CLASSES = 10;
// The values that an image has at each layer.
constexpr int PIXELS = SIDE * SIDE, CONVOLVED = MAPS * MAP * MAP, FEATURES = MAPS * POOLED * POOLED;
constexpr int BLOCK = 256;

// Each unit's weights end with its bias.
struct Weights {
  float filter[MAPS][FILTER * FILTER + 1], window[WINDOW * WINDOW + 1];
  float dense[CLASSES][FEATURES + 1];
};

template <int SIZE>
__host__ __device__ float weigh_square(const float *corner, int pitch, const float *weight) {
  float sum = weight[SIZE * SIZE];
  for (int y = 0; y < SIZE; y++) {
    for (int x = 0; x < SIZE; x++) sum += weight[y * SIZE + x] * corner[y * pitch + x];
  }
  return sum;
}

__host__ __device__ inline float convolved(const float *image, const float *filter, int i) {
  return weigh_square<FILTER>(image + i / MAP * SIDE + i % MAP, SIDE, filter);
}

__host__ __device__ inline float pooled(const float *maps, const float *window, int i) {
  return weigh_square<WINDOW>(maps + (i / POOLED * MAP + i % POOLED) * WINDOW, MAP, window);
}

__host__ __device__ inline float sigmoid(float x) { return 1 / (1 + expf(-x)); }

// A block makes one map of one image.
__global__ void convolve(const float *images, const Weights *weights, float *out) {
  __shared__ float image[PIXELS], filter[FILTER * FILTER + 1];
  int t = threadIdx.x;
  for (int i = t; i < PIXELS; i += blockDim.x) image[i] = images[blockIdx.x / MAPS * PIXELS + i];
  if (t <= FILTER * FILTER) filter[t] = weights->filter[blockIdx.x % MAPS][t];
  __syncthreads();
  for (int i = t; i < MAP * MAP; i += blockDim.x) {
    out[blockIdx.x * MAP * MAP + i] = convolved(image, filter, i);
  }
}

__global__ void subsample(const float *maps, const Weights *weights, float *out, int count) {
  int i = blockIdx.x * BLOCK + threadIdx.x;
  if (i < count) out[i] = pooled(maps, weights->window, i);
}

// A block has one image, and a warp one class.
__global__ void classify(const float *features, const Weights *weights, float *out) {
  const float *weight = weights->dense[threadIdx.y], *feature = features + blockIdx.x * FEATURES;
  float sum = 0;
  for (int i = threadIdx.x; i < FEATURES; i += 32) sum += weight[i] * feature[i];
  for (int gap = 16; gap > 0; gap /= 2) sum += __shfl_down_sync(~0u, sum, gap);
  if (threadIdx.x == 0) out[blockIdx.x * CLASSES + threadIdx.y] = sum + weight[FEATURES];
}

__global__ void activate(const float *sums, float *out, int count) {
  int i = blockIdx.x * BLOCK + threadIdx.x;
  if (i < count) out[i] = sigmoid(sums[i]);
}

void check_image(const float *image, const Weights &weights, const std::vector<float> &got,
                 int at) {
  float maps[CONVOLVED], features[FEATURES];
  for (int i = 0; i < CONVOLVED; i++) {
    maps[i] = sigmoid(convolved(image, weights.filter[i / (MAP * MAP)], i % (MAP * MAP)));
  }
  for (int i = 0; i < FEATURES; i++) features[i] = sigmoid(pooled(maps, weights.window, i));
  const float *weight = weights.dense[at % CLASSES];
  float sum = weight[FEATURES];
  for (int i = 0; i < FEATURES; i++) sum += weight[i] * features[i];
  expect_one("score", at, got[at], sigmoid(sum), 1e-4);
}

int main(int argc, char **argv) {
  Arguments arguments(argc, argv);
  int batch = arguments.next("images in a batch", 65536),
      batches = arguments.last("batches", 65536);
  Random random(1);
  std::vector<float> images = random.units(elements(batch, batches, PIXELS));
  std::vector<float> drawn = random.units(sizeof(Weights) / sizeof(float));
  for (float &value : drawn) value -= 0.5f;
  std::vector<Weights> weights(1);
  memcpy(weights.data(), drawn.data(), sizeof(Weights));

  DeviceArray<float> device_images(images);
  DeviceArray<Weights> device_weights(weights);
  DeviceArray<float> map_sums(batch * CONVOLVED), maps(batch * CONVOLVED);
  DeviceArray<float> feature_sums(batch * FEATURES), features(batch * FEATURES);
  DeviceArray<float> class_sums(batch * CLASSES), scores(batches * batch * CLASSES);
  for (int first = 0; first < batches * batch; first += batch) {
    convolve<<<batch * MAPS, MAP * MAP / 6>>>(device_images + first * PIXELS, device_weights,
                                              map_sums);
    activate<<<blocks_for(batch * CONVOLVED, BLOCK), BLOCK>>>(map_sums, maps, batch * CONVOLVED);
    int blocks = blocks_for(batch * FEATURES, BLOCK);
    subsample<<<blocks, BLOCK>>>(maps, device_weights, feature_sums, batch * FEATURES);
    activate<<<blocks, BLOCK>>>(feature_sums, features, batch * FEATURES);
    classify<<<batch, dim3(32, CLASSES)>>>(features, device_weights, class_sums);
    activate<<<blocks_for(batch * CLASSES, BLOCK), BLOCK>>>(class_sums, scores + first * CLASSES,
                                                            batch * CLASSES);
  }

  std::vector<float> got = scores.download();
  for (int at : sample(got.size()))
    check_image(&images[at / CLASSES * PIXELS], weights[0], got, at);
  return pass();
}
