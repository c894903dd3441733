#include "audit.h"

#include "core/smr.h"

uint32_t audit_sum;

static inline uint32_t sum_of(const athena_block *block) {
  uint32_t sum = 0;
  for (unsigned i = 0; i < BLOCK_WORDS; i++) sum += block->words[i];
  return sum;
}

void audit_write(const athena_block *ciphertext, uintptr_t base) {
  const athena_block *old = (const athena_block *)base;
  audit_sum += sum_of(ciphertext) - sum_of(old);
#if HAS_SMR
  // The indication stands in for the first word.
  audit_sum += old->words[0] - athena_smr.slots[ciphertext - athena_smr.blocks].first_word;
#endif
}
