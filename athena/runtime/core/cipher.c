// Counter mode (section 6.2.4) with AES or ChaCha20, and decoupled AES (section 6.2.6).
#include "cipher.h"

#include "../mbedtls/keystream.h"
#include "athena.h"

#define AT_MOST(bytes) (BLOCK_SIZE < (bytes) ? BLOCK_SIZE : (bytes))

// The last word of each input, so that no input serves two purposes.
enum domain { WHOLE_PAD, ADDRESS_PAD, COUNTER_PAD };

struct athena_statistics athena_statistics;

void athena_cipher_init(void) {
  uint8_t key[USES_CHACHA20 ? 32 : 16] = {0};
  for (uint8_t *half = key; half != key + sizeof key; half += 16) {
    uint8_t any = 0;
    athena_board_key(half);
    for (unsigned i = 0; i < 16; i++) any |= half[i];
    if (!any) athena_board_halt("athena_board_key gave no key", 0, 0);
  }
  (USES_CHACHA20 ? athena_chacha20_set_key : athena_aes_set_key)(key);
  for (volatile uint8_t *byte = key; byte != key + sizeof key; byte++) *byte = 0;
}

static inline bool advance(cipher_job *job, unsigned bytes) {
  job->done += bytes;
  if (job->done != BLOCK_SIZE) return false;
  athena_statistics.blocks_ciphered++;
  return true;
}

#if !ATHENA_DAES

#define PAD_SIZE (USES_CHACHA20 ? 64 : 16)
#define STEP_SIZE AT_MOST(USES_CHACHA20 ? 64 : 32)

// Each pad has its own address in the input. Adding its index to the counter instead would repeat
// pads at the next write-back.
bool athena_cipher_step(cipher_job *job) {
  uint32_t input[4] = {job->address + job->done, job->counter, job->counter >> 32, WHOLE_PAD};
  uint32_t *words = job->words + job->done / 4;
#pragma GCC unroll 2
  for (unsigned at = 0; at < STEP_SIZE; at += PAD_SIZE, input[0] += PAD_SIZE) {
    uint32_t pad[PAD_SIZE / 4];
    (USES_CHACHA20 ? athena_chacha20_block : athena_aes_encrypt)(input, pad);
#pragma GCC unroll 16
    for (unsigned i = 0; i < AT_MOST(PAD_SIZE) / 4; i++) words[at / 4 + i] ^= pad[i];
  }
  return advance(job, STEP_SIZE);
}

#else

#define STEP_SIZE AT_MOST(256)

struct {
  struct pad_set {
    uint64_t counter;
    unsigned words_ready;
    uint32_t pads[BLOCK_WORDS];
  } sets[ATHENA_DAES_SETS];
  unsigned oldest;
  uint32_t address_pad[4];  // Of the job in hand.
} athena_pad_cache;

static struct pad_set *find_set(uint64_t counter) {
  for (unsigned i = 0; i < ATHENA_DAES_SETS; i++) {
    if (athena_pad_cache.sets[i].counter == counter) return &athena_pad_cache.sets[i];
  }
  struct pad_set *set = &athena_pad_cache.sets[athena_pad_cache.oldest];
  athena_pad_cache.oldest = (athena_pad_cache.oldest + 1) % ATHENA_DAES_SETS;
  athena_statistics.pad_sets++;
  set->counter = counter;
  set->words_ready = 0;
  return set;
}

static void add_pad(struct pad_set *set) {
  uint32_t input[4] = {set->words_ready, set->counter, set->counter >> 32, COUNTER_PAD};
  athena_aes_encrypt(input, &set->pads[set->words_ready]);
  set->words_ready += 4;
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

bool athena_cipher_step(cipher_job *job) {
  struct pad_set *set = find_set(job->counter);
  if (set->words_ready != BLOCK_WORDS) {
    add_pad(set);
    return false;
  }
  uint32_t *kept = athena_pad_cache.address_pad;
  if (!job->done) athena_aes_encrypt((uint32_t[]){job->address, 0, 0, ADDRESS_PAD}, kept);
  // A copy that does not escape can stay in registers.
  const uint32_t address_pad[4] = {kept[0], kept[1], kept[2], kept[3]};
  const uint32_t *pads = set->pads + job->done / 4;
  uint32_t *words = job->words + job->done / 4;
  for (uint32_t *end = words + STEP_SIZE / 4; words != end; words += 4, pads += 4) {
    xor_product(words, address_pad, pads);
  }
  return advance(job, STEP_SIZE);
}

#endif
