// Symmetric rank-2K update, C = alpha (A B' + B A') + beta C, with a thread for each value.
// small: 64 8
// default: 1472 2
// large: 4352 4
#include "common.h"

constexpr float ALPHA = 1.5f, BETA = 0.5f;

// Neighbouring threads read different rows of A and B, so those loads do not coalesce.
__global__ void update(const float *a, const float *b, float *c, int n, int k) {
  int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
  float &sum = c[row * n + column];
  sum *= BETA;
  for (int i = 0; i < k; i++) {
    sum += ALPHA * (a[row * k + i] * b[column * k + i] + b[row * k + i] * a[column * k + i]);
  }
}

int main(int argc, char **argv) {
  Arguments arguments(argc, argv);
  int n = arguments.next("N", 16384, 32), k = arguments.last("K", 1 << 18);
  Random random(1);
  std::vector<float> a = random.units(elements(n, k)), b = random.units(n * k);
  std::vector<float> c = random.units(n * n);

  DeviceArray<float> device_a(a), device_b(b), device_c(c);
  update<<<dim3(n / 32, n / 8), dim3(32, 8)>>>(device_a, device_b, device_c, n, k);

  std::vector<float> got = device_c.download();
  for (int at : sample(c.size())) {
    int row = at / n * k, column = at % n * k;
    double sum = 0;
    for (int i = 0; i < k; i++) sum += a[row + i] * b[column + i] + b[row + i] * a[column + i];
    expect_one("C", at, got[at], ALPHA * sum + BETA * c[at], 1e-4);
  }
  return pass();
}
