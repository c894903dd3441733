// A direct-mapped table of translations, which the plug-in's inline code reads when it hoists. It
// goes beyond the paper. Unlike a memo entry, an entry is chosen by address and locks nothing.
#ifndef ATHENA_TLB_H
#define ATHENA_TLB_H

#include "../abi.h"
#include "config.h"

// No program uses this part of the system's address space.
#define NO_BLOCK 0xF0000000u

// At boot each entry is all zeros, which maps block 0 to itself.
extern athena_translation TLB[ATHENA_TLB_ENTRIES];

static inline athena_translation *tlb_entry(uintptr_t address) {
  return &TLB[address / BLOCK_SIZE % ATHENA_TLB_ENTRIES];
}

static inline void tlb_revoke(uintptr_t base) {
  athena_translation *entry = tlb_entry(base);
  if (entry->read_base == base) entry->read_base = entry->write_base = NO_BLOCK;
}

#endif
