// Prices batches of European options, with one kernel for each batch that repeats its work.
// small: 8192 2 2
// default: 1000000 1 2
// large: 4000000 2 4
#include <algorithm>

#include "common.h"

constexpr float RATE = 0.02f, VOLATILITY = 0.3f;
constexpr int BLOCK = 256;

// The normal distribution function, by formula 26.2.17 of Abramowitz and Stegun.
__device__ inline float normal(float x) {
  float t = __fdividef(1, 1 + 0.2316419f * fabsf(x)), series = 0;
  const float coefficients[] = {1.330274429f, -1.821255978f, 1.781477937f, -0.356563782f,
                                0.31938153f};
  for (float coefficient : coefficients) series = (series + coefficient) * t;
  float tail = 0.39894228f * __expf(-x * x / 2) * series;
  return x > 0 ? 1 - tail : tail;
}

// The grid fits the GPU at once, so each iteration passes over all the options before the next.
__global__ void price(const float *spot, const float *strike, const float *years, float *call,
                      float *put, int options, int iterations) {
  for (int iteration = 0; iteration < iterations; iteration++) {
    for (int i = blockIdx.x * BLOCK + threadIdx.x; i < options; i += gridDim.x * BLOCK) {
      float s = spot[i], k = strike[i], t = years[i];
      float spread = VOLATILITY * t * rsqrtf(t), discounted = k * __expf(-RATE * t);
      float d = __fdividef(__logf(__fdividef(s, discounted)), spread) + spread / 2;
      float value = s * normal(d) - discounted * normal(d - spread);
      call[i] = value;
      put[i] = value - s + discounted;
    }
  }
}

static std::vector<float> between(Random &random, int count, float least, float most) {
  std::vector<float> values = random.units(count);
  for (float &value : values) value = least + value * (most - least);
  return values;
}

int main(int argc, char **argv) {
  Arguments arguments(argc, argv);
  int options = arguments.next("options", MOST), batches = arguments.next("batches", 100000);
  int iterations = arguments.last("iterations", 100000), sms = 0, per_sm = 0;
  CHECK(cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0));
  CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&per_sm, price, BLOCK, 0));
  int blocks = std::min(sms * per_sm, blocks_for(options, BLOCK));

  Random random(1);
  DeviceArray<float> spot(options), strike(options), years(options), call(options), put(options);
  for (int batch = 0; batch < batches; batch++) {
    std::vector<float> s = between(random, options, 10, 50), k = between(random, options, 10, 50);
    std::vector<float> t = between(random, options, 0.5f, 5);
    spot.upload(s);
    strike.upload(k);
    years.upload(t);
    price<<<blocks, BLOCK>>>(spot, strike, years, call, put, options, iterations);

    std::vector<float> calls = call.download(), puts = put.download();
    for (int i : sample(options)) {
      double spread = VOLATILITY * std::sqrt(t[i]), discounted = k[i] * std::exp(-RATE * t[i]);
      double d = std::log(s[i] / discounted) / spread + spread / 2;
      auto above = [](double x) { return std::erfc(x / std::sqrt(2.0)) / 2; };
      expect_one("call", i, calls[i], s[i] * above(-d) - discounted * above(spread - d), 1e-5,
                 s[i] + k[i]);
      expect_one("put", i, puts[i], discounted * above(d - spread) - s[i] * above(d), 1e-5,
                 s[i] + k[i]);
    }
  }
  return pass();
}
