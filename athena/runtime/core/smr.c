#include "smr.h"

#include "cipher.h"
#include "mpu.h"
#include "mst.h"
#include "tlb.h"

#if HAS_SMR

// Keeps an indication in a dump from looking like a small number of the program's.
#define INDICATION_TAG 0xA7E40000u
#define SLOTS_SCANNED_AT_ONCE 16

struct athena_smr athena_smr;

// The one block that is being decrypted or encrypted, in place. No look-up finds it meanwhile.
static struct {
  athena_slot *slot;  // NULL if there is none.
  bool is_write_back;
  cipher_job job;
} transfer;

static void begin_transfer(athena_slot *slot, uintptr_t base, uint64_t counter,
                           bool is_write_back) {
  transfer.slot = slot;
  transfer.is_write_back = is_write_back;
  transfer.job.words = (uint32_t *)slot->plaintext;
  transfer.job.address = base;
  transfer.job.counter = counter;
  transfer.job.done = 0;
}

static void publish(athena_slot *slot, uintptr_t base) {
  athena_smr.hints[base / BLOCK_SIZE % HINTS] = slot - athena_smr.slots;
  slot->referenced = true;
  compiler_barrier();
  slot->base = base;
}

static void continue_transfer(void) {
  cipher_job *job = &transfer.job;
  if (!job->counter) {
    uint32_t *words = job->words + job->done / 4;
#pragma GCC unroll 64
    for (unsigned i = 0; i < (BLOCK_WORDS < 64 ? BLOCK_WORDS : 64); i++) words[i] = 0;
    if ((job->done += 256) < BLOCK_SIZE) return;
  } else if (!athena_cipher_step(job)) {
    return;
  }
  if (transfer.is_write_back) {
    mpu_state saved = open_arena();
    athena_write_block((const athena_block *)job->words, job->address);
    close_arena(saved);
  } else {
    publish(transfer.slot, job->address);
  }
  transfer.slot = NULL;
}

// Needs the arena to be open. A dirty block becomes the transfer.
static void evict(athena_slot *slot) {
  uintptr_t base = slot->base;
  if (MODE_IS(mot)) tlb_revoke(base);
  if (MODE_IS(mst)) athena_mst_revoke(base);
  slot->base = 0;
  slot->referenced = false;
  compiler_barrier();
  if (slot->dirty) {
    begin_transfer(slot, base, ++__athena_counters[block_number(base)], true);
  } else {
    *(uint32_t *)base = slot->first_word;
  }
}

// Needs the arena to be open.
static void begin_fetch(athena_slot *slot, uintptr_t base) {
  unsigned index = slot - athena_smr.slots;
  athena_block *block = &athena_smr.blocks[index];
  athena_smr.hands[index / WAYS] = (index + 1) % WAYS;
  slot->plaintext = (uintptr_t)block;
  slot->dirty = false;
  begin_transfer(slot, base, athena_read_block(block, base), false);
  slot->first_word = block->words[0];
  *(uint32_t *)base = INDICATION_TAG + index;
}

// Second chance, which leaves the hand on the victim. Gives NULL if it has not come to one yet. It
// will, because there are fewer locks than ways.
static athena_slot *choose_victim(uintptr_t base) {
  unsigned set = base / BLOCK_SIZE % (SLOTS / WAYS);
  uint16_t *hand = &athena_smr.hands[set];
  for (unsigned scanned = 0; scanned < SLOTS_SCANNED_AT_ONCE; scanned++) {
    athena_slot *slot = &athena_smr.slots[set * WAYS + *hand];
    if (!slot->referenced && !slot->locks) return slot;
    slot->referenced = false;
    // A hit in the TLB sets no flag, so the block's next use must miss there.
    if (MODE_IS(mot)) tlb_revoke(slot->base);
    *hand = (*hand + 1u) % WAYS;
  }
  return NULL;
}

// Gives the block's slot if it is resident, and else makes room for it or begins to fetch it.
static athena_slot *look_up(uintptr_t base) {
  mpu_state saved = open_arena();
  // The second level: a resident block's first word names its slot. Any other block's is
  // ciphertext, which names some slot that holds another block.
  athena_slot *found = &athena_smr.slots[(*(uint32_t *)base - INDICATION_TAG) % SLOTS], *victim;
  if (found->base == base) {
    publish(found, base);
  } else if ((victim = choose_victim(base))) {
    if (victim->base) evict(victim);
    if (!transfer.slot) begin_fetch(victim, base);
  }
  close_arena(saved);
  return found;
}

athena_slot *athena_smr_step(uintptr_t base) {
  athena_slot *slot = transfer.slot;
  if (!slot) {
    athena_check_caller(base);
    if (!athena_prepare_counter(base)) return NULL;
    slot = look_up(base);
  }
  if (transfer.slot) {
    slot = transfer.slot;
    continue_transfer();
  }
  return slot->base == base ? slot : NULL;
}

athena_slot *athena_smr_search(uintptr_t base, uint32_t primask) {
  athena_slot *slot;
  if (transfer.slot) athena_check_caller(base);
  while (!(slot = athena_smr_step(base))) admit_interrupts(primask);
  return slot;
}

bool athena_smr_empty_step(athena_slot *slot) {
  if (transfer.slot == slot || (transfer.slot && slot->base)) {
    continue_transfer();
    return false;
  }
  if (!slot->base || slot->locks) return true;
  mpu_state saved = open_arena();
  evict(slot);
  close_arena(saved);
  return !transfer.slot;
}

#endif
