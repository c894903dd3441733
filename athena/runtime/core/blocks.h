// Moves blocks between the arena and on-chip RAM. Only ciphertext crosses the chip's edge.
#ifndef ATHENA_BLOCKS_H
#define ATHENA_BLOCKS_H

#include "../arena.h"
#include "config.h"

typedef struct {
  uint32_t words[BLOCK_WORDS];
} athena_block;

// A block's counter is the number of its write-backs. At 0 it reads as zeros, whatever RAM holds,
// so start-up need not encrypt the zeroed variables or the heap.
extern uint64_t __athena_counters[];
// How many of the arena's first blocks have a valid counter. None above them was ever used.
extern uint32_t athena_blocks_used;

static inline uintptr_t block_offset(uintptr_t address) { return address % BLOCK_SIZE; }
static inline uintptr_t block_base(uintptr_t address) { return address - block_offset(address); }
static inline uint32_t block_number(uintptr_t address) {
  return (address - ARENA_START) / BLOCK_SIZE;
}

// Halts unless the caller may move blocks: it must be able to mask all that could interrupt it.
void athena_check_caller(uintptr_t address);
__attribute__((noreturn)) void athena_refuse_caller(uintptr_t address);

// Gives whether the block's counter is valid. If not, it clears some more counters toward it.
bool athena_prepare_counter(uintptr_t base);

// These two need the arena to be open. The first gives the block's counter.
uint64_t athena_read_block(athena_block *ciphertext, uintptr_t base);
void athena_write_block(const athena_block *ciphertext, uintptr_t base);

#endif
