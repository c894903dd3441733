// AES-256 over a buffer in place, with a thread for each 16-byte block.
// small: 16
// default: 8192
// large: 73728
//
// This is a load to simulate, and protects nothing: the mode is ECB and the key is public.
#include "common.h"

constexpr int BLOCK = 128, ROUNDS = 14, KEY_WORDS = 8;

// A word is a column of the state, with row 0 in its low byte.
struct Schedule {
  uint32_t word[4 * (ROUNDS + 1)];
};

__host__ __device__ inline uint32_t rotated(uint32_t word, int bytes) {
  return word << 8 * bytes | word >> (32 - 8 * bytes) % 32;
}

// Entry x of the table is the column (2s, s, s, 3s), where s is the S-box's value for x.
__host__ __device__ inline uint4 encrypted(uint4 block, const Schedule &key,
                                           const uint32_t *table) {
  uint32_t state[4] = {block.x, block.y, block.z, block.w};
  for (int round = 1; round <= ROUNDS; round++) {
    uint32_t before[4];
    for (int c = 0; c < 4; c++) before[c] = state[c] ^ key.word[4 * (round - 1) + c];
    for (int c = 0; c < 4; c++) {
      state[c] = 0;
      for (int row = 0; row < 4; row++) {
        uint32_t entry = table[before[(c + row) % 4] >> 8 * row & 0xff];
        state[c] ^= rotated(round < ROUNDS ? entry : entry >> 8 & 0xff, row);
      }
    }
  }
  const uint32_t *last = key.word + 4 * ROUNDS;
  return {state[0] ^ last[0], state[1] ^ last[1], state[2] ^ last[2], state[3] ^ last[3]};
}

__constant__ Schedule schedule;

__global__ void encrypt_all(uint4 *blocks, const uint32_t *table, int count) {
  __shared__ uint32_t near_table[256];
  for (int i = threadIdx.x; i < 256; i += BLOCK) near_table[i] = table[i];
  __syncthreads();
  int i = blockIdx.x * BLOCK + threadIdx.x;
  if (i < count) blocks[i] = encrypted(blocks[i], schedule, near_table);
}

uint32_t doubled(uint32_t byte) { return byte << 1 ^ (byte >> 7) * 0x11b; }

// FIPS 197, section 5.1.1. Every element but 0 is a power of 3, which gives its inverse.
std::vector<uint32_t> make_table() {
  std::vector<uint32_t> power = {1}, inverse(256), table;
  while (power.size() < 256) power.push_back(power.back() ^ doubled(power.back()));
  for (int i = 0; i < 255; i++) inverse[power[i]] = power[255 - i];
  for (uint32_t x : inverse) {
    uint32_t spread = x ^ x << 1 ^ x << 2 ^ x << 3 ^ x << 4,
             s = (spread ^ spread >> 8 ^ 0x63) & 0xff;
    table.push_back(doubled(s) | s << 8 | s << 16 | (doubled(s) ^ s) << 24);
  }
  return table;
}

// FIPS 197, section 5.2, for the key whose bytes count up from 0.
Schedule make_schedule(const std::vector<uint32_t> &table) {
  auto substituted = [&](uint32_t word) {
    uint32_t result = 0;
    for (int row = 0; row < 4; row++)
      result |= rotated(table[word >> 8 * row & 0xff] >> 8 & 0xff, row);
    return result;
  };
  Schedule key;
  for (int i = 0; i < KEY_WORDS; i++) key.word[i] = 0x03020100 + 0x04040404 * i;
  for (int i = KEY_WORDS; i < 4 * (ROUNDS + 1); i++) {
    uint32_t word = key.word[i - 1];
    if (i % KEY_WORDS == 0) word = substituted(rotated(word, 3)) ^ 1 << (i / KEY_WORDS - 1);
    if (i % KEY_WORDS == 4) word = substituted(word);
    key.word[i] = key.word[i - KEY_WORDS] ^ word;
  }
  return key;
}

void expect_block(int index, uint4 got, uint4 wanted) {
  expect_one("word", 4 * index, got.x, wanted.x);
  expect_one("word", 4 * index + 1, got.y, wanted.y);
  expect_one("word", 4 * index + 2, got.z, wanted.z);
  expect_one("word", 4 * index + 3, got.w, wanted.w);
}

int main(int argc, char **argv) {
  int count = Arguments(argc, argv).last("KiB", 1 << 20) * (1024 / sizeof(uint4));
  std::vector<uint32_t> table = make_table();
  Schedule key = make_schedule(table);
  Random random(1);
  auto word = [&] { return static_cast<uint32_t>(random.below(1 << 30)); };
  std::vector<uint4> text(count);
  for (uint4 &block : text) block = {word(), word(), word(), word()};
  // The first block is the standard's AES-256 example (appendix C.3 of the 2001 edition).
  text[0] = {0x33221100, 0x77665544, 0xbbaa9988, 0xffeeddcc};

  DeviceArray<uint4> device_text(text);
  DeviceArray<uint32_t> device_table(table);
  CHECK(cudaMemcpyToSymbol(schedule, &key, sizeof(key)));
  encrypt_all<<<blocks_for(count, BLOCK), BLOCK>>>(device_text, device_table, count);

  std::vector<uint4> got = device_text.download();
  expect_block(0, got[0], {0xcab7a28e, 0xbf456751, 0x9049fcea, 0x8960494b});
  for (int i : sample(count)) expect_block(i, got[i], encrypted(text[i], key, table.data()));
  return pass();
}
