// Scaled dot-product attention in one kernel, with tiles of keys and a running softmax.
// small: 1 128
// default: 64 128
// large: 144 512
#include "common.h"

constexpr int DIMENSION = 64, QUADS = DIMENSION / 4;
constexpr int QUERIES = 64, KEYS = 32;
constexpr float SCALE = 0.125f;

// As in FlashAttention-2 (Dao, 2023), a block keeps a tile of queries and streams the head's keys
// and values past it. A thread holds one query and its output in registers.
__global__ void attend(const float4 *q, const float4 *k, const float4 *v, float4 *out, int length) {
  __shared__ float4 keys[KEYS * QUADS], values[KEYS * QUADS];
  __shared__ float scores[KEYS][QUERIES];
  int t = threadIdx.x, head = blockIdx.y * length, row = head + blockIdx.x * QUERIES + t;
  float4 query[QUADS], sum[QUADS] = {};
  for (int d = 0; d < QUADS; d++) query[d] = q[row * QUADS + d];
  float peak = -INFINITY, total = 0;

  for (int first = head; first < head + length; first += KEYS) {
    for (int i = t; i < KEYS * QUADS; i += QUERIES) {
      keys[i] = k[first * QUADS + i];
      values[i] = v[first * QUADS + i];
    }
    __syncthreads();

    float old_peak = peak;
#pragma unroll 1
    for (int j = 0; j < KEYS; j++) {
      float score = 0;
      for (int d = 0; d < QUADS; d++) {
        float4 a = query[d], b = keys[j * QUADS + d];
        score = fmaf(a.x, b.x, fmaf(a.y, b.y, fmaf(a.z, b.z, fmaf(a.w, b.w, score))));
      }
      scores[j][t] = SCALE * score;
      peak = fmaxf(peak, SCALE * score);
    }

    float fade = __expf(old_peak - peak);
    total *= fade;
    for (float4 &s : sum) s = {s.x * fade, s.y * fade, s.z * fade, s.w * fade};
#pragma unroll 1
    for (int j = 0; j < KEYS; j++) {
      float p = __expf(scores[j][t] - peak);
      total += p;
      for (int d = 0; d < QUADS; d++) {
        float4 s = sum[d], b = values[j * QUADS + d];
        sum[d] = {s.x + p * b.x, s.y + p * b.y, s.z + p * b.z, s.w + p * b.w};
      }
    }
    __syncthreads();
  }

  float share = 1 / total;
  for (int d = 0; d < QUADS; d++) {
    float4 s = sum[d];
    out[row * QUADS + d] = {s.x * share, s.y * share, s.z * share, s.w * share};
  }
}

int main(int argc, char **argv) {
  Arguments arguments(argc, argv);
  int heads = arguments.next("heads", 65535);
  int length = arguments.last("sequence length", 65536, QUERIES);
  int size = elements(heads, length, DIMENSION);
  Random random(1);
  std::vector<float> q = random.units(size), k = random.units(size), v = random.units(size);
  for (float &value : q) value = 8 * value - 4;

  DeviceArray<float> device_q(q), device_k(k), device_v(v), out(size);
  attend<<<dim3(length / QUERIES, heads), QUERIES>>>(quads(device_q), quads(device_k),
                                                     quads(device_v), quads(out), length);

  std::vector<float> got = out.download();
  for (int at : sample(size)) {
    int row = at / DIMENSION, head = row / length * length;
    double sum = 0, total = 0;
    for (int j = head; j < head + length; j++) {
      double score = 0;
      for (int d = 0; d < DIMENSION; d++) score += q[row * DIMENSION + d] * k[j * DIMENSION + d];
      total += std::exp(SCALE * score);
      sum += std::exp(SCALE * score) * v[j * DIMENSION + at % DIMENSION];
    }
    expect_one("output", at, got[at], sum / total, 1e-4);
  }
  return pass();
}
