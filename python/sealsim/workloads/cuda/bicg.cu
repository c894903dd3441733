// The two products in a step of the biconjugate gradient method, s = A' r and q = A p.
// small: 128 96 32 1
// default: 256 8192 256 1
// large: 4352 4352 256 1
#include "common.h"
#include "matvec.h"

int main(int argc, char **argv) {
  Shape shape(argc, argv);
  Random random(1);
  std::vector<float> a = random.units(shape.size), r = random.units(shape.rows);
  std::vector<float> p = random.units(shape.columns), s(shape.columns), q(shape.rows);

  DeviceArray<float> device_a(a), device_r(r), device_s(s), device_p(p), device_q(q);
  add_transposed_product(shape, device_a, device_r, device_s);
  add_product(shape, device_a, device_p, device_q);

  expect("s", device_s.download(), plus_transposed_product(s, a, r), 1e-4);
  expect("q", device_q.download(), plus_product(q, a, p), 1e-4);
  return pass();
}
