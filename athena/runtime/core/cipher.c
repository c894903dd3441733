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

#if BLOCK_SIZE < 256
#define STEP_PADS BLOCK_SIZE / 16
#else
#define STEP_PADS 16
#endif
#define STEP_SIZE (16 * (STEP_PADS))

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

// XORs each 16 bytes of a step with the middle half of the 256-bit integer product of `a` and the
// next 16 bytes of `b`. The outer words are far from uniform. It goes a column at a time, and needs
// every register, so from C it comes out twice as long.
// clang-format off
static __attribute__((naked, noipa)) void xor_products(uint32_t *words __attribute__((unused)),
                                                       const uint32_t *b __attribute__((unused)),
                                                       const uint32_t *a __attribute__((unused))) {
  __asm("push {r4-r11, lr}\n"
        "ldm r2, {r2-r5}\n"
        ".rept " QUOTE(STEP_PADS) "\n"
        "ldm r1!, {r6-r9}\n"
        "umull r10, r11, r2, r6\n"  // Column 0.
        "umull r10, r12, r2, r7\n"  // 1
        "umaal r10, r11, r3, r6\n"
        "umull r10, lr, r2, r8\n"   // 2
        "umaal r10, r11, r4, r6\n"
        "umaal r10, r12, r3, r7\n"
        "umaal r11, r12, r5, r6\n"  // The first of column 3, which frees r6.
        "ldr r6, [r0]\n"
        "eor r6, r10\n"
        "str r6, [r0], #4\n"
        "umull r10, r6, r2, r9\n"
        "umaal r10, r11, r4, r7\n"
        "umaal r10, lr, r3, r8\n"
        "umaal r6, r11, r5, r7\n"   // 4
        "umaal r6, r12, r4, r8\n"
        "umaal r6, lr, r3, r9\n"
        "umaal r11, r12, r5, r8\n"  // 5
        "umaal r11, lr, r4, r9\n"
        "ldm r0, {r7-r9}\n"
        "eor r7, r10\n"
        "eor r8, r6\n"
        "eor r9, r11\n"
        "stm r0!, {r7-r9}\n"
        ".endr\n"
        "pop {r4-r11, pc}");
}
// clang-format on

bool athena_cipher_step(cipher_job *job) {
  struct pad_set *set = find_set(job->counter);
  if (set->words_ready != BLOCK_WORDS) {
    add_pad(set);
    return false;
  }
  uint32_t *address_pad = athena_pad_cache.address_pad;
  if (!job->done) athena_aes_encrypt((uint32_t[]){job->address, 0, 0, ADDRESS_PAD}, address_pad);
  xor_products(job->words + job->done / 4, set->pads + job->done / 4, address_pad);
  return advance(job, STEP_SIZE);
}

#endif
