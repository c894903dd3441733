// A batch of 512-point complex FFTs in place, each in one block, by three radix-8 stages.
// small: 8 2
// default: 2048 1
// large: 18432 2
#include "common.h"

constexpr int POINTS = 512, RADIX = 8, THREADS = POINTS / RADIX;

__device__ inline float2 times(float2 a, float2 b) {
  return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x};
}

// An eight-point transform, which leaves output r at index `reversed(r)`.
__device__ inline void transform_eight(float2 (&v)[RADIX], float sign) {
  constexpr float HALF_ROOT = 0.70710678f;
#pragma unroll
  for (int gap = RADIX / 2; gap > 0; gap /= 2) {
#pragma unroll
    for (int i = 0; i < RADIX; i++) {
      if (i & gap) continue;
      float2 a = v[i], b = v[i + gap], difference = {a.x - b.x, a.y - b.y};
      int eighths = i % gap * (RADIX / 2 / gap);
      if (eighths & 1) difference = times(difference, {HALF_ROOT, sign * HALF_ROOT});
      if (eighths & 2) difference = {-sign * difference.y, sign * difference.x};
      v[i] = {a.x + b.x, a.y + b.y};
      v[i + gap] = difference;
    }
  }
}

__device__ inline int reversed(int r) { return (r & 1) << 2 | (r & 2) | r >> 2; }

// One gap after every eight values keeps the exchanges clear of most bank conflicts.
__device__ inline int padded(int i) { return i + i / RADIX; }

// Stockham's ordering: each stage joins eight transforms of length `done` into one.
__global__ void transform(float2 *signals, float sign, float scale) {
  __shared__ float2 exchange[POINTS + POINTS / RADIX];
  float2 *signal = signals + blockIdx.x * POINTS, v[RADIX];
  int t = threadIdx.x;
  for (int r = 0; r < RADIX; r++) v[r] = signal[t + r * THREADS];
  transform_eight(v, sign);
#pragma unroll
  for (int done = 1; done < THREADS; done *= RADIX) {
    int first = t / done * done * RADIX + t % done, length = done * RADIX;
    for (int r = 0; r < RADIX; r++) exchange[padded(first + r * done)] = v[reversed(r)];
    __syncthreads();
    float2 root, twiddle = {1, 0};
    sincospif(2 * sign * (t % length) / (length * RADIX), &root.y, &root.x);
    for (int r = 0; r < RADIX; r++, twiddle = times(twiddle, root)) {
      v[r] = times(exchange[padded(t + r * THREADS)], twiddle);
    }
    __syncthreads();
    transform_eight(v, sign);
  }
  for (int r = 0; r < RADIX; r++) {
    signal[t + r * THREADS] = {scale * v[reversed(r)].x, scale * v[reversed(r)].y};
  }
}

int main(int argc, char **argv) {
  Arguments arguments(argc, argv);
  int count = arguments.next("signals", MOST / POINTS / 2);
  int passes = arguments.last("forward passes", 100);
  Random random(1);
  std::vector<float2> signals(count * POINTS);
  for (float2 &value : signals) value = {random.unit() - 0.5f, random.unit() - 0.5f};

  DeviceArray<float2> device_signals(signals);
  for (int i = 0; i < passes; i++) {
    if (i > 0) transform<<<count, THREADS>>>(device_signals, 1, 1.0f / POINTS);
    transform<<<count, THREADS>>>(device_signals, -1, 1);
  }

  std::vector<float2> got = device_signals.download();
  for (int at : sample(got.size())) {
    double real = 0, imaginary = 0;
    for (int i = 0; i < POINTS; i++) {
      float2 value = signals[at - at % POINTS + i];
      double angle = -2 * M_PI * (at % POINTS * i) / POINTS;
      real += value.x * std::cos(angle) - value.y * std::sin(angle);
      imaginary += value.x * std::sin(angle) + value.y * std::cos(angle);
    }
    expect_one("real part", at, got[at].x, real, 1e-5 * passes, std::sqrt(POINTS));
    expect_one("imaginary part", at, got[at].y, imaginary, 1e-5 * passes, std::sqrt(POINTS));
  }
  return pass();
}
