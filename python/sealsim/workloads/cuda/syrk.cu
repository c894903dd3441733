// Symmetric rank-K update, C = alpha A A' + beta C, with a thread for each value.
// small: 64 16
// default: 1472 4
// large: 4352 8
#include "common.h"

constexpr float ALPHA = 1.5f, BETA = 0.5f;

// Neighbouring threads read different rows of A, so those loads do not coalesce.
__global__ void update(const float *a, float *c, int n, int k) {
  int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
  float &sum = c[row * n + column];
  sum *= BETA;
  for (int i = 0; i < k; i++) sum += ALPHA * a[row * k + i] * a[column * k + i];
}

int main(int argc, char **argv) {
  Arguments arguments(argc, argv);
  int n = arguments.next("N", 16384, 32), k = arguments.last("K", 1 << 18);
  Random random(1);
  std::vector<float> a = random.units(elements(n, k)), c = random.units(n * n);

  DeviceArray<float> device_a(a), device_c(c);
  update<<<dim3(n / 32, n / 8), dim3(32, 8)>>>(device_a, device_c, n, k);

  std::vector<float> got = device_c.download();
  for (int at : sample(c.size())) {
    double sum = 0;
    for (int i = 0; i < k; i++) sum += a[at / n * k + i] * a[at % n * k + i];
    expect_one("C", at, got[at], ALPHA * sum + BETA * c[at], 1e-4);
  }
  return pass();
}
