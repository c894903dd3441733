// A small target for attacks. Kernels and the host take turns to rewrite four regions of managed
// memory, STRIDE KiB apart, and a device buffer is copied in and out.
#include <cstdio>
#include <cstdlib>

constexpr int REGIONS = 4, WORDS = 2048, ROUNDS = 3;

__global__ void mix(unsigned *managed, size_t stride, unsigned *buffer, int round) {
  int word = (blockIdx.x * blockDim.x + threadIdx.x + 768 * round) % WORDS;
  for (int region = 0; region < REGIONS; region++)
    if (region != round) {
      managed[region * stride + word] += buffer[WORDS - 1 - word];
    }
}

int main(int argc, char **argv) {
  size_t stride = (argc > 1 ? atoi(argv[1]) : 8) * 1024 / sizeof(unsigned);
  static unsigned addends[WORDS], expected[REGIONS][WORDS];
  unsigned *managed, *buffer;
  cudaMallocManaged(&managed, REGIONS * stride * sizeof(unsigned));
  cudaMalloc(&buffer, sizeof addends);
  bool right = true;
  for (int round = 0; round < ROUNDS; round++) {
    // The last kernel left one of these regions alone, so the driver may have pre-encrypted it.
    for (int region = 0; region < (round == 0 ? REGIONS : round); region++)
      for (int word = 0; word < WORDS; word++)
        managed[region * stride + word] = expected[region][word] = round + word;
    for (int word = 0; word < WORDS; word++) addends[word] = word * round + 1;
    cudaMemcpy(buffer, addends, sizeof addends, cudaMemcpyHostToDevice);
    mix<<<WORDS / 128, 128>>>(managed, stride, buffer, round);
    cudaMemcpy(addends, buffer, sizeof addends, cudaMemcpyDeviceToHost);
    for (int region = 0; region < REGIONS; region++)
      for (int word = 0; word < WORDS && region != round; word++)
        expected[region][word] += addends[WORDS - 1 - word];
  }
  for (int region = 0; region < REGIONS; region++)
    for (int word = 0; word < WORDS; word++)
      right &= managed[region * stride + word] == expected[region][word];
  puts(right ? "PASS" : "FAIL");
  return argc > 2 ? atoi(argv[2]) : !right;
}
