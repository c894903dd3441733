// The secure mapping region (section 6.2.4): a software cache of plaintext blocks.
//
// Any task or handler may evict a block, so interrupts stay masked from a block's look-up to the
// last use of its address. All that is declared here needs them masked.
#ifndef ATHENA_SMR_H
#define ATHENA_SMR_H

#include "blocks.h"
#include "cpu.h"

#define HINTS (2u << (31 - __builtin_clz(2 * SLOTS - 1)))

typedef struct athena_slot {
  uintptr_t base;  // The block that it holds, or 0.
  uintptr_t plaintext;
  uint32_t first_word;  // The ciphertext that the block's off-chip indication covers.
  bool referenced;
  bool dirty;
  uint16_t locks;  // The memo entries that name it.
} athena_slot;

extern struct athena_smr {
  uint16_t hints[HINTS];  // The first level of indirect indication: a likely slot for each block.
  athena_slot slots[SLOTS];
  uint16_t hands[SLOTS / WAYS];  // Each set's clock hand.
  athena_block blocks[SLOTS] __attribute__((aligned(8)));
} athena_smr;

// The slot that probably holds `address`.
static inline athena_slot *hinted_slot(uintptr_t address) {
  athena_slot *slot = &athena_smr.slots[athena_smr.hints[address / BLOCK_SIZE % HINTS]];
  __asm("" : "+r"(slot));  // Or else GCC works out each field's address from the index again.
  return slot;
}

// Does one step toward mapping a block that its hint did not find. Gives its slot, or NULL if more
// steps are needed. Whoever comes between two steps first finishes the transfer that is under way,
// so nobody waits for a preempted task, and a task may be deleted at any point.
athena_slot *athena_smr_step(uintptr_t base);

// Does all the steps. Between them the interrupt mask is `primask`, so other blocks may go.
athena_slot *athena_smr_search(uintptr_t base, uint32_t primask);

static inline athena_slot *find_slot(uintptr_t address, uint32_t primask) {
  athena_slot *slot = hinted_slot(address);
  if (slot->base != block_base(address)) slot = athena_smr_search(block_base(address), primask);
  slot->referenced = true;
  return slot;
}

// Does one step toward emptying a slot. Gives true once it is empty, or if it is locked.
bool athena_smr_empty_step(athena_slot *slot);

#endif
