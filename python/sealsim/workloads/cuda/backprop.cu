// One training step of a perceptron with a wide input layer and 16 hidden units.
// small: 1024
// default: 61440
// large: 524288
#include "common.h"

constexpr int HIDDEN = 16;
// Row 0 and column 0 of the weights belong to the bias units.
constexpr int WIDTH = HIDDEN + 1;
constexpr float RATE = 0.3f, MOMENTUM = 0.3f, TARGET = 0.1f;

// A block sums what 16 inputs give to each hidden unit. The host adds up the blocks.
__global__ void forward(const float *input, const float *weight, float *partial) {
  __shared__ float inputs[HIDDEN], products[HIDDEN][HIDDEN];
  int unit = threadIdx.x, y = threadIdx.y, row = blockIdx.x * HIDDEN + y + 1;
  if (unit == 0) inputs[y] = input[row];
  __syncthreads();
  products[y][unit] = weight[row * WIDTH + unit + 1] * inputs[y];
  __syncthreads();
  for (int gap = 1; gap < HIDDEN; gap *= 2) {
    if (y % (2 * gap) == 0) products[y][unit] += products[y + gap][unit];
    __syncthreads();
  }
  if (y == 0) partial[blockIdx.x * HIDDEN + unit] = products[0][unit];
}

__host__ __device__ inline void learn(float &weight, float &change, float gradient) {
  change = RATE * gradient + MOMENTUM * change;
  weight += change;
}

__global__ void adjust(const float *delta, const float *input, float *weight, float *change) {
  int unit = threadIdx.x + 1, row = blockIdx.x * HIDDEN + threadIdx.y + 1, i = row * WIDTH + unit;
  learn(weight[i], change[i], delta[unit] * input[row]);
  if (row == 1) learn(weight[unit], change[unit], delta[unit]);
}

float sigmoid(double x) { return static_cast<float>(1 / (1 + std::exp(-x))); }

// The output layer is one unit, so the host works out the hidden units' errors.
std::vector<float> hidden_deltas(const std::vector<double> &sums, Random &random) {
  std::vector<float> to_output = random.units(WIDTH), hidden(WIDTH, 1), delta(WIDTH);
  for (int unit = 1; unit < WIDTH; unit++) hidden[unit] = sigmoid(sums[unit]);
  double total = 0;
  for (int unit = 0; unit < WIDTH; unit++) total += hidden[unit] * (to_output[unit] -= 0.5f);
  float output = sigmoid(total), error = output * (1 - output) * (TARGET - output);
  for (int unit = 1; unit < WIDTH; unit++) {
    delta[unit] = hidden[unit] * (1 - hidden[unit]) * to_output[unit] * error;
  }
  return delta;
}

int main(int argc, char **argv) {
  int inputs = Arguments(argc, argv).last("input units", 1 << 23, HIDDEN);
  int blocks = inputs / HIDDEN, weights = (inputs + 1) * WIDTH;
  Random random(1);
  std::vector<float> input = random.units(inputs + 1), weight = random.units(weights);
  std::vector<float> change(weights);
  input[0] = 1;
  // Larger weights would saturate the hidden units, and nothing would be learned.
  for (float &value : weight) value /= inputs;

  DeviceArray<float> device_input(input), device_weight(weight), partial(inputs);
  forward<<<blocks, dim3(HIDDEN, HIDDEN)>>>(device_input, device_weight, partial);
  std::vector<double> sums(weight.begin(), weight.begin() + WIDTH), wanted_sums = sums;
  std::vector<float> partials = partial.download();
  for (int i = 0; i < inputs; i++) sums[i % HIDDEN + 1] += partials[i];
  std::vector<float> delta = hidden_deltas(sums, random);
  DeviceArray<float> device_delta(delta), device_change(change);
  adjust<<<blocks, dim3(HIDDEN, HIDDEN)>>>(device_delta, device_input, device_weight,
                                           device_change);

  for (int row = 0; row <= inputs; row++) {
    for (int unit = 1, i = row * WIDTH + 1; unit < WIDTH; unit++, i++) {
      if (row > 0) wanted_sums[unit] += weight[i] * input[row];
      learn(weight[i], change[i], delta[unit] * input[row]);
    }
  }
  expect("hidden sum", sums, wanted_sums, 1e-4);
  expect("weight", device_weight.download(), weight, 1e-4, 1.0 / inputs);
  return pass();
}
