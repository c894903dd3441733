// Brings a block's plaintext on chip for one access, with or without a mapping region.
//
// `map` needs interrupts masked, and lets in those of `primask` while it waits for the block. It
// gives the plaintext of `address`, which is valid to the end of its block, until `unmap`.
#ifndef ATHENA_MAPPING_H
#define ATHENA_MAPPING_H

#include "smr.h"

#if HAS_SMR

static inline uintptr_t map(uintptr_t address, bool write, uint32_t primask) {
  athena_slot *slot = find_slot(address, primask);
  slot->dirty |= write;
  return slot->plaintext + block_offset(address);
}

static inline void unmap(uintptr_t address, bool write) { (void)address, (void)write; }

#else

// The baseline (section 6.1.2) keeps one block, and only for one access.
uintptr_t athena_baseline_fetch(uintptr_t base, uint32_t primask);
void athena_baseline_write_back(uintptr_t base);

static inline uintptr_t map(uintptr_t address, bool write, uint32_t primask) {
  (void)write;
  return athena_baseline_fetch(block_base(address), primask) + block_offset(address);
}

static inline void unmap(uintptr_t address, bool write) {
  if (write) athena_baseline_write_back(block_base(address));
}

#endif
#endif
