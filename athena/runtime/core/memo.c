// Memoisation of translation (section 6.2.5), and the TLB's misses. The plug-in inlines the hits.
#include "memo.h"

#include "access.h"
#include "tlb.h"

#if MODE_IS(mot)

// At boot each entry is all zeros, which maps block 0 to itself.
athena_translation MEMO_TABLE[ATHENA_MEMO_ENTRIES] __attribute__((aligned(8)));
athena_translation TLB[ATHENA_TLB_ENTRIES] __attribute__((aligned(8)));

uint32_t athena_strips_waiting;
// Tells a strip whether anyone changed an entry while it waited for a block.
static uint32_t changes;

static inline void release(athena_translation *memo) {
  if (memo->slot) memo->slot->locks--;
  memo->slot = NULL;
  changes++;
}

// Gives NULL for an unprotected address.
static inline athena_slot *slot_for(uintptr_t address, bool write, uint32_t primask) {
  if (!is_protected((void *)address)) return NULL;
  athena_slot *slot = find_slot(address, primask);
  slot->dirty |= write;
  return slot;
}

static inline void describe(athena_translation *entry, uintptr_t base, const athena_slot *slot) {
  entry->read_base = base;
  entry->plaintext = slot ? slot->plaintext : base;
  entry->write_base = !slot || slot->dirty ? base : NO_BLOCK;
}

static inline void memoise(athena_translation *memo, uintptr_t address, athena_slot *slot) {
  release(memo);
  describe(memo, block_base(address), slot);
  memo->slot = slot;
  if (slot) slot->locks++;
}

static inline uintptr_t translated(uintptr_t address, const athena_slot *slot) {
  return slot ? slot->plaintext + block_offset(address) : address;
}

// Each store to the MPU must be seen, so no entry covers the system's registers.
static inline bool fits_entry(const void *pointer, size_t size) {
  return within_block((uintptr_t)pointer, size) && !is_system(pointer);
}

static uintptr_t refill(uintptr_t address, athena_translation *memo, bool write, uint32_t primask) {
  athena_slot *slot = slot_for(address, write, primask);
  if (!athena_strips_waiting) memoise(memo, address, slot);
  return translated(address, slot);
}

#define ATHENA_DEFINE_MEMO(size, type)                                                \
  type athena_memo_load##size(const void *pointer, athena_translation *memo) {        \
    if (!fits_entry(pointer, size)) return athena_slow_load##size(pointer);           \
    uint32_t primask = mask_interrupts();                                             \
    type value = peek##size(refill((uintptr_t)pointer, memo, false, primask));        \
    restore_interrupts(primask);                                                      \
    return value;                                                                     \
  }                                                                                   \
  void athena_memo_store##size(void *pointer, athena_translation *memo, type value) { \
    if (!fits_entry(pointer, size)) return athena_slow_store##size(pointer, value);   \
    uint32_t primask = mask_interrupts();                                             \
    poke##size(refill((uintptr_t)pointer, memo, true, primask), value);               \
    restore_interrupts(primask);                                                      \
  }
ATHENA_WIDTHS(ATHENA_DEFINE_MEMO)

void *athena_memo_lock(void *pointer, athena_translation *memo, uint32_t span, uint32_t primask) {
  uintptr_t address = (uintptr_t)pointer;
  if (!fits_entry(pointer, span / 2)) return NULL;
  uint32_t before = changes;
  athena_slot *slot = slot_for(address, span % 2, primask);
  if (athena_strips_waiting || changes != before) return NULL;
  memoise(memo, address, slot);
  return (void *)translated(address, slot);
}

void athena_leave_strip(uint32_t primask) {
  athena_strips_waiting++;
  restore_interrupts(primask);
}

void athena_resume_strip(void) {
  mask_interrupts();
  athena_strips_waiting--;
}

void athena_memo_clear(void) {
  for (athena_translation *memo = MEMO_TABLE; memo != MEMO_TABLE + ATHENA_MEMO_ENTRIES; memo++) {
    uint32_t primask = mask_interrupts();
    if (!athena_strips_waiting) {
      memo->read_base = memo->write_base = NO_BLOCK;
      release(memo);
    }
    restore_interrupts(primask);
  }
}

void athena_tlb_fill(const void *pointer, bool write) {
  uintptr_t address = (uintptr_t)pointer;
  if (is_system(pointer)) return;
  uint32_t primask = mask_interrupts();
  describe(tlb_entry(address), block_base(address), slot_for(address, write, primask));
  restore_interrupts(primask);
}

#endif
