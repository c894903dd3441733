// Two independent products with one matrix, x1 += A y1 and x2 += A' y2.
// small: 128 96 32 1
// default: 256 8192 256 1
// large: 4352 4352 256 1
#include "common.h"
#include "matvec.h"

int main(int argc, char **argv) {
  Shape shape(argc, argv);
  Random random(1);
  std::vector<float> a = random.units(shape.size);
  std::vector<float> x1 = random.units(shape.rows), x2 = random.units(shape.columns);
  std::vector<float> y1 = random.units(shape.columns), y2 = random.units(shape.rows);

  DeviceArray<float> device_a(a), device_x1(x1), device_x2(x2), device_y1(y1), device_y2(y2);
  add_product(shape, device_a, device_y1, device_x1);
  add_transposed_product(shape, device_a, device_y2, device_x2);

  expect("x1", device_x1.download(), plus_product(x1, a, y1), 1e-4);
  expect("x2", device_x2.download(), plus_transposed_product(x2, a, y2), 1e-4);
  return pass();
}
