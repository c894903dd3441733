// A finite impulse response filter over a signal, with a thread for each output.
// small: 8192 16
// default: 1048576 16
// large: 9437184 32
#include "common.h"

constexpr int BLOCK = 256;

// The signal starts with `taps - 1` samples of history.
__global__ void filter(const float *signal, const float *coefficient, float *out, int samples,
                       int taps) {
  int i = blockIdx.x * BLOCK + threadIdx.x;
  if (i >= samples) return;
  float sum = 0;
  for (int tap = 0; tap < taps; tap++) sum += coefficient[tap] * signal[i + taps - 1 - tap];
  out[i] = sum;
}

int main(int argc, char **argv) {
  Arguments arguments(argc, argv);
  int samples = arguments.next("samples", MOST), taps = arguments.last("taps", 4096);
  Random random(1);
  std::vector<float> signal = random.units(samples + taps - 1), coefficient = random.units(taps);

  DeviceArray<float> device_signal(signal), device_coefficient(coefficient), out(samples);
  filter<<<blocks_for(samples, BLOCK), BLOCK>>>(device_signal, device_coefficient, out, samples,
                                                taps);

  std::vector<float> got = out.download();
  for (int i : sample(samples)) {
    double sum = 0;
    for (int j = 0; j < taps; j++) sum += signal[i + j] * coefficient[taps - 1 - j];
    expect_one("output", i, got[i], sum, 1e-4);
  }
  return pass();
}
