// y = alpha A x + beta B x, with a thread walking the same row of both matrices.
// small: 128 96 32 1
// default: 128 8192 32 1
// large: 3072 3072 256 1
#include "common.h"
#include "matvec.h"

constexpr float ALPHA = 1.5f, BETA = 0.5f;

__global__ void sum_products(const float *a, const float *b, const float *x, float *y, int rows,
                             int columns) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= rows) return;
  add_slice(y + row, columns, [=](int i) {
    return (ALPHA * a[row * columns + i] + BETA * b[row * columns + i]) * x[i];
  });
}

int main(int argc, char **argv) {
  Shape shape(argc, argv);
  Random random(1);
  std::vector<float> a = random.units(shape.size), b = random.units(shape.size);
  std::vector<float> x = random.units(shape.columns), y(shape.rows);

  DeviceArray<float> device_a(a), device_b(b), device_x(x), device_y(y);
  sum_products<<<shape.grid(shape.rows), shape.block>>>(device_a, device_b, device_x, device_y,
                                                        shape.rows, shape.columns);

  std::vector<float> ax = plus_product(y, a, x), bx = plus_product(y, b, x);
  for (int row = 0; row < shape.rows; row++) y[row] = ALPHA * ax[row] + BETA * bx[row];
  expect("y", device_y.download(), y, 1e-4);
  return pass();
}
