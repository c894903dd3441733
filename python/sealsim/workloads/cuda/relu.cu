// The forward pass of a rectified linear layer, with a thread for each value.
// small: 16384
// default: 1048576
// large: 9437184
#include "common.h"

constexpr int BLOCK = 256;

__global__ void rectify(const float *in, float *out, int count) {
  int i = blockIdx.x * BLOCK + threadIdx.x;
  if (i < count) out[i] = fmaxf(in[i], 0);
}

int main(int argc, char **argv) {
  int count = Arguments(argc, argv).last("values", MOST);
  std::vector<float> values = Random(1).units(count);
  for (float &value : values) value -= 0.5f;

  DeviceArray<float> in(values), out(count);
  rectify<<<blocks_for(count, BLOCK), BLOCK>>>(in, out, count);

  for (float &value : values) value = value > 0 ? value : 0;
  expect("value", out.download(), values);
  return pass();
}
