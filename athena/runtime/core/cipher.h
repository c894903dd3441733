#ifndef ATHENA_CIPHER_H
#define ATHENA_CIPHER_H

#include <stdbool.h>

#include "config.h"
#include "statistics.h"

// Takes a fresh key from the board.
void athena_cipher_init(void);

// Work on one block, which is XORed with the pad of its address and counter. That both encrypts
// and decrypts.
typedef struct {
  uint32_t *words;
  uintptr_t address;
  uint64_t counter;  // Never 0.
  unsigned done;     // In bytes.
} cipher_job;

// Does about a thousand instructions of the job, since interrupts wait meanwhile. Gives whether it
// is finished. One job must finish before the next starts.
bool athena_cipher_step(cipher_job *job);

static inline void cipher_block(uint32_t words[BLOCK_WORDS], uintptr_t address, uint64_t counter) {
  cipher_job job = {words, address, counter, 0};
  while (!athena_cipher_step(&job)) continue;
}

#endif
