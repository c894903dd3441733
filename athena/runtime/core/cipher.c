// Counter mode (section 6.2.4) and decoupled AES (section 6.2.6).
#include "cipher.h"

#include "athena.h"

// The last word of each AES input, so that no input serves two purposes.
enum domain { WHOLE_PAD, ADDRESS_PAD, COUNTER_PAD };

struct athena_statistics athena_statistics;

#if !ATHENA_DAES

// Each 16 bytes put their own address in the input. Adding their index to the counter instead
// would repeat pads at the next write-back.
void athena_cipher(uint32_t words[BLOCK_WORDS], uintptr_t address, uint64_t counter) {
  uint32_t input[4] = {address, (uint32_t)counter, counter >> 32, WHOLE_PAD}, pad[4];
  athena_statistics.blocks_ciphered++;
  for (uint32_t *end = words + BLOCK_WORDS; words != end; words += 4, input[0] += 16) {
    athena_aes_encrypt(input, pad);
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++) words[i] ^= pad[i];
  }
}

#else

struct {
  struct pad_set {
    uint64_t counter;
    uint32_t pads[BLOCK_WORDS];
  } sets[ATHENA_DAES_SETS];
  unsigned oldest;
} athena_pad_cache;

static const uint32_t *counter_pads(uint64_t counter) {
  for (unsigned i = 0; i < ATHENA_DAES_SETS; i++) {
    if (athena_pad_cache.sets[i].counter == counter) return athena_pad_cache.sets[i].pads;
  }
  struct pad_set *set = &athena_pad_cache.sets[athena_pad_cache.oldest];
  athena_pad_cache.oldest = (athena_pad_cache.oldest + 1) % ATHENA_DAES_SETS;
  athena_statistics.pad_sets++;
  set->counter = counter;
  for (uint32_t i = 0; i < BLOCK_WORDS; i += 4) {
    uint32_t input[4] = {i, (uint32_t)counter, counter >> 32, COUNTER_PAD};
    athena_aes_encrypt(input, &set->pads[i]);
  }
  return set->pads;
}

// high:low = a * b + high + low. GCC does not select this instruction by itself.
static inline void multiply_add(uint32_t *low, uint32_t *high, uint32_t a, uint32_t b) {
  __asm("umaal %0, %1, %2, %3" : "+r"(*low), "+r"(*high) : "r"(a), "r"(b));
}

// The middle half of the 256-bit integer product. The outer words are far from uniform.
static inline void xor_product(uint32_t words[4], const uint32_t a[4], const uint32_t b[4]) {
  uint32_t product[8] = {0};
#pragma GCC unroll 4
  for (int row = 0; row < 4; row++) {
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++) multiply_add(&product[row + i], &product[row + 4], a[i], b[row]);
  }
#pragma GCC unroll 4
  for (int i = 0; i < 4; i++) words[i] ^= product[i + 2];
}

void athena_cipher(uint32_t words[BLOCK_WORDS], uintptr_t address, uint64_t counter) {
  const uint32_t *pads = counter_pads(counter);
  uint32_t input[4] = {address, 0, 0, ADDRESS_PAD}, output[4];
  athena_statistics.blocks_ciphered++;
  athena_aes_encrypt(input, output);
  // A copy that does not escape can stay in registers.
  const uint32_t address_pad[4] = {output[0], output[1], output[2], output[3]};
  for (uint32_t *end = words + BLOCK_WORDS; words != end; words += 4, pads += 4) {
    xor_product(words, address_pad, pads);
  }
}

#endif
