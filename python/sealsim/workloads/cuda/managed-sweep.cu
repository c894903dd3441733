// Passes over managed memory that the host has filled, updating one word in each stride.
// small: 2 2 4096
// default: 16 2 1024
// large: 4096 2 4096
#include "common.h"

constexpr int BLOCK = 256;

__global__ void sweep(uint32_t *words, size_t stride, int updates) {
  int i = blockIdx.x * BLOCK + threadIdx.x;
  if (i < updates) words[i * stride] += i + 1;
}

int main(int argc, char **argv) {
  Arguments arguments(argc, argv);
  size_t count = arguments.next("MiB", 1 << 16) * (size_t{1} << 20) / sizeof(uint32_t);
  int passes = arguments.next("passes", 10000);
  size_t stride = arguments.last("stride in bytes", 1 << 30, sizeof(uint32_t)) / sizeof(uint32_t);
  require((count - 1) / stride < MOST, "a pass may update at most 2^28 words: raise the stride");
  int updates = blocks_for(count, stride);

  uint32_t *words;
  CHECK(cudaMallocManaged(&words, count * sizeof(uint32_t)));
  for (size_t i = 0; i < count; i++) words[i] = static_cast<uint32_t>(i);
  for (int i = 0; i < passes; i++)
    sweep<<<blocks_for(updates, BLOCK), BLOCK>>>(words, stride, updates);
  CHECK(cudaGetLastError());
  CHECK(cudaDeviceSynchronize());

  // Reading every word would bring all of a large buffer back to the host.
  for (int i : sample(updates)) {
    size_t at = i * stride;
    expect_one("word", at, words[at], static_cast<uint32_t>(at + passes * (i + 1L)));
  }
  CHECK(cudaFree(words));
  return pass();
}
