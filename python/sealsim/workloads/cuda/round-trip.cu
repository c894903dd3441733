// Copies a buffer to the GPU and back, and runs no kernel.
// small: 64
// default: 8192
// large: 131072
#include "common.h"

int main(int argc, char **argv) {
  int kibibytes = Arguments(argc, argv).last("KiB", 1 << 20);
  std::vector<float> sent = Random(1).units(kibibytes * (1024 / sizeof(float)));
  expect("value", DeviceArray<float>(sent).download(), sent);
  return pass();
}
