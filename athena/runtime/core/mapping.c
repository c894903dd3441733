#include "mapping.h"

#include "../abi.h"
#include "athena.h"
#include "cipher.h"
#include "memo.h"
#include "mpu.h"

#if HAS_SMR

void athena_flush(void) {
  athena_check_caller(0);
  athena_check_guard();
  if (MODE_IS(mot)) athena_memo_clear();
  uint32_t primask = mask_interrupts();
  for (athena_slot *slot = athena_smr.slots; slot != athena_smr.slots + SLOTS;) {
    slot += athena_smr_empty_step(slot);
    admit_interrupts(primask);
  }
  restore_interrupts(primask);
}

#else

athena_block athena_buffer __attribute__((aligned(8)));

uintptr_t athena_baseline_fetch(uintptr_t base, uint32_t primask) {
  athena_check_caller(base);
  while (!athena_prepare_counter(base)) admit_interrupts(primask);
  mpu_state saved = open_arena();
  uint64_t counter = athena_read_block(&athena_buffer, base);
  close_arena(saved);
  if (counter) {
    cipher_block(athena_buffer.words, base, counter);
  } else {
    for (unsigned i = 0; i < BLOCK_WORDS; i++) athena_buffer.words[i] = 0;
  }
  return (uintptr_t)&athena_buffer;
}

void athena_baseline_write_back(uintptr_t base) {
  mpu_state saved = open_arena();
  cipher_block(athena_buffer.words, base, ++__athena_counters[block_number(base)]);
  athena_write_block(&athena_buffer, base);
  close_arena(saved);
}

void athena_flush(void) { athena_check_guard(); }

#endif
