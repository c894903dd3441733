// Moves blocks between the arena and on-chip RAM. Only ciphertext crosses the chip's edge.
#ifndef ATHENA_BLOCKS_H
#define ATHENA_BLOCKS_H

#include "../arena.h"
#include "config.h"

typedef struct {
  uint32_t words[BLOCK_WORDS];
} athena_block;

// How many of the arena's first blocks have a valid counter. None above them was ever used.
extern uint32_t athena_blocks_used;

static inline uintptr_t block_offset(uintptr_t address) { return address % BLOCK_SIZE; }
static inline uintptr_t block_base(uintptr_t address) { return address - block_offset(address); }
static inline uint32_t block_number(uintptr_t address) {
  return (address - ARENA_START) / BLOCK_SIZE;
}

// Halts unless the caller may move blocks. Only the main thread may: an eviction from anywhere
// else could take a block from under a translated address.
void athena_check_caller(uintptr_t address);
__attribute__((noreturn)) void athena_refuse_caller(uintptr_t address);

void athena_fetch(athena_block *plaintext, uintptr_t base);
// Encrypts in place, so `plaintext` is lost.
void athena_write_back(athena_block *plaintext, uintptr_t base);

#endif
