#include "blocks.h"

#include "athena.h"
#include "mpu.h"
#include "statistics.h"

#define COUNTERS_AT_ONCE 128

uint32_t athena_blocks_used;

// In pieces that compile to one load-multiple and one store-multiple.
static inline void move_block(athena_block *to, const athena_block *from) {
  typedef struct __attribute__((may_alias)) {
    uint32_t words[BLOCK_WORDS < 16 ? BLOCK_WORDS : 16];
  } piece;
#pragma GCC unroll 4
  for (unsigned i = 0; i < sizeof *to / sizeof(piece); i++) {
    ((piece *)to)[i] = ((const piece *)from)[i];
  }
}

void athena_refuse_caller(uintptr_t address) {
  // The board may need privilege to report. This faults, and the handler comes back here with it.
  if (!is_privileged()) (void)*(volatile char *)(address ? address : ARENA_START);
  athena_board_halt(
      "unprivileged code or the NMI handler used protected memory; mark the variable "
      "ATHENA_ON_CHIP",
      address, 0);
}

void athena_check_caller(uintptr_t address) {
  if (!can_mask_interrupts()) athena_refuse_caller(address);
  if (!athena_guard.is_set) {
    athena_board_halt("protected memory was used before athena_init", address, 0);
  }
  athena_mpu_check();
}

// The number of blocks is a multiple of 16.
static __attribute__((noinline)) void clear_counters_toward(uint32_t number) {
  uint32_t end = (number | 15) + 1;
  if (end > athena_blocks_used + COUNTERS_AT_ONCE) end = athena_blocks_used + COUNTERS_AT_ONCE;
  mpu_state saved = open_arena();
  for (uint32_t i = athena_blocks_used; i != end; i++) __athena_counters[i] = 0;
  close_arena(saved);
  athena_blocks_used = end;
}

bool athena_prepare_counter(uintptr_t base) {
  if (block_number(base) < athena_blocks_used) return true;
  clear_counters_toward(block_number(base));
  return false;
}

uint64_t athena_read_block(athena_block *ciphertext, uintptr_t base) {
  uint64_t counter = __athena_counters[block_number(base)];
  athena_statistics.blocks_fetched++;
  move_block(ciphertext, (const athena_block *)base);
  return counter;
}

void athena_write_block(const athena_block *ciphertext, uintptr_t base) {
  move_block((athena_block *)base, ciphertext);
  athena_statistics.blocks_written++;
}
