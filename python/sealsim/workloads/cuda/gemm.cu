// Dense matrix product, C = alpha A B + beta C, tiled in registers or with a thread for each value.
// small: 128 64 32
// default: 1408 1408 64
// large: 4096 4096 256
#include "common.h"

constexpr int TILE_M = 128, TILE_N = 16, TILE_K = TILE_M / TILE_N;
constexpr float ALPHA = 1.5f, BETA = 0.5f;

// A and C are stored by columns, and B by rows. A thread keeps TILE_N values of one row of C in
// registers, and its block shares a strip of B (Volkov and Demmel, SC 2008).
__global__ void multiply_tiled(const float *a, const float *b, float *c, int m, int n, int k) {
  __shared__ float strip[TILE_K][TILE_N];
  int row = blockIdx.x * TILE_M + threadIdx.y * TILE_N + threadIdx.x;
  int first_column = blockIdx.y * TILE_N;
  float sum[TILE_N] = {};
  for (int base = 0; base < k; base += TILE_K) {
    strip[threadIdx.y][threadIdx.x] = b[(base + threadIdx.y) * n + first_column + threadIdx.x];
    __syncthreads();
    for (int i = 0; i < TILE_K; i++) {
      float left = a[(base + i) * m + row];
      for (int j = 0; j < TILE_N; j++) sum[j] += left * strip[i][j];
    }
    __syncthreads();
  }
  for (int j = 0; j < TILE_N; j++) {
    float &value = c[(first_column + j) * m + row];
    value = ALPHA * sum[j] + BETA * value;
  }
}

__global__ void multiply_naive(const float *a, const float *b, float *c, int m, int n, int k) {
  int row = blockIdx.x * blockDim.x + threadIdx.x, column = blockIdx.y * blockDim.y + threadIdx.y;
  float &sum = c[column * m + row];
  sum *= BETA;
  for (int i = 0; i < k; i++) sum += ALPHA * a[i * m + row] * b[i * n + column];
}

int main(int argc, char **argv) {
  Arguments arguments(argc, argv);
  int m = arguments.next("M", 1 << 18, TILE_M), n = arguments.next("N", 1 << 18, TILE_N);
  int k = arguments.next("K", 1 << 18, TILE_K);
  bool naive = arguments.last_is("naive", "tiled");
  int a_size = elements(m, k), b_size = elements(k, n), c_size = elements(m, n);
  Random random(1);
  std::vector<float> a = random.units(a_size), b = random.units(b_size), c = random.units(c_size);

  DeviceArray<float> device_a(a), device_b(b), device_c(c);
  if (naive) {
    multiply_naive<<<dim3(m / 32, n / 8), dim3(32, 8)>>>(device_a, device_b, device_c, m, n, k);
  } else {
    dim3 grid(m / TILE_M, n / TILE_N), block(TILE_N, TILE_K);
    multiply_tiled<<<grid, block>>>(device_a, device_b, device_c, m, n, k);
  }

  std::vector<float> got = device_c.download();
  for (int at : sample(c_size)) {
    double sum = 0;
    for (int i = 0; i < k; i++) sum += a[i * m + at % m] * b[i * n + at / m];
    expect_one("C", at, got[at], ALPHA * sum + BETA * c[at], 1e-4);
  }
  return pass();
}
