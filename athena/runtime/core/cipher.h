#ifndef ATHENA_CIPHER_H
#define ATHENA_CIPHER_H

#include "config.h"
#include "statistics.h"

// XORs a block with the pad of its address and counter, which both encrypts and decrypts.
// `counter` is never 0.
void athena_cipher(uint32_t words[BLOCK_WORDS], uintptr_t address, uint64_t counter);

#endif
