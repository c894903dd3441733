// y = A' (A x): one kernel walks the rows of A, and the next its columns.
// small: 128 96 32 1
// default: 256 8192 256 1
// large: 4352 4352 256 1
#include "common.h"
#include "matvec.h"

int main(int argc, char **argv) {
  Shape shape(argc, argv);
  Random random(1);
  std::vector<float> a = random.units(shape.size), x = random.units(shape.columns);
  std::vector<float> y(shape.columns), ax(shape.rows);

  DeviceArray<float> device_a(a), device_x(x), device_y(y), device_ax(ax);
  add_product(shape, device_a, device_x, device_ax);
  add_transposed_product(shape, device_a, device_ax, device_y);

  expect("y", device_y.download(), plus_transposed_product(y, a, plus_product(ax, a, x)), 1e-4);
  return pass();
}
