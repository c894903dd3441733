// Dense matrix product, C = A B, with 4 x 4 values for each thread and A in shared memory.
// small: 64 96 64
// default: 1408 1408 64
// large: 4096 4096 256
#include "common.h"

constexpr int SIDE = 8, TILE = 4 * SIDE;

__device__ inline void add_scaled(float4 &sum, float scale, float4 b) {
  sum = {sum.x + scale * b.x, sum.y + scale * b.y, sum.z + scale * b.z, sum.w + scale * b.w};
}

// All three are stored by rows, and their widths here count groups of four values.
__global__ void multiply(const float4 *a, const float4 *b, float4 *c, int a_width, int b_width) {
  __shared__ float4 tile[TILE][SIDE];
  int x = blockIdx.x * SIDE + threadIdx.x, y = 4 * threadIdx.y, top = blockIdx.y * TILE;
  float4 sum[4] = {};
  for (int base = 0; base < a_width; base += SIDE) {
    for (int r = 0; r < 4; r++)
      tile[y + r][threadIdx.x] = a[(top + y + r) * a_width + base + threadIdx.x];
    __syncthreads();
    for (int i = 0; i < SIDE; i++) {
      float4 right[4];
      for (int r = 0; r < 4; r++) right[r] = b[(4 * (base + i) + r) * b_width + x];
      for (int r = 0; r < 4; r++) {
        float4 left = tile[y + r][i];
        add_scaled(sum[r], left.x, right[0]);
        add_scaled(sum[r], left.y, right[1]);
        add_scaled(sum[r], left.z, right[2]);
        add_scaled(sum[r], left.w, right[3]);
      }
    }
    __syncthreads();
  }
  for (int r = 0; r < 4; r++) c[(top + y + r) * b_width + x] = sum[r];
}

int main(int argc, char **argv) {
  Arguments arguments(argc, argv);
  int m = arguments.next("M", 1 << 18, TILE), n = arguments.next("N", 1 << 18, TILE);
  int k = arguments.last("K", 1 << 18, TILE);
  int a_size = elements(m, k), b_size = elements(k, n), c_size = elements(m, n);
  Random random(1);
  std::vector<float> a = random.units(a_size), b = random.units(b_size);

  DeviceArray<float> device_a(a), device_b(b), c(c_size);
  multiply<<<dim3(n / TILE, m / TILE), dim3(SIDE, SIDE)>>>(quads(device_a), quads(device_b),
                                                           quads(c), k / 4, n / 4);

  std::vector<float> got = c.download();
  for (int at : sample(c_size)) {
    double sum = 0;
    for (int i = 0; i < k; i++) sum += a[at / n * k + i] * b[i * n + at % n];
    expect_one("C", at, got[at], sum, 1e-4);
  }
  return pass();
}
