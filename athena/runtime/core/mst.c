// MPU silent translation (section 6.2.5). The paper opens the blocks themselves. Opening only their
// records means that uninstrumented code still faults, and never reads ciphertext unawares.
#include "mst.h"

#include "blocks.h"
#include "mpu.h"

#if MODE_IS(mst)

#define WINDOW_SIZE (SUBREGIONS * RECORD_SIZE)

const char MST_MARK = 0;

static struct window {
  uintptr_t base;
  uint8_t open;  // A bit for each record.
} windows[WINDOWS];
static unsigned oldest;

static unsigned find_window(uintptr_t record) {
  unsigned index = 0;
  while (index < WINDOWS && record - windows[index].base >= WINDOW_SIZE) index++;
  return index;
}

static uint8_t record_bit(uintptr_t record) { return 1u << record / RECORD_SIZE % SUBREGIONS; }

static uintptr_t record_of(uintptr_t base) {
  return (uintptr_t)__athena_directory + block_number(base) * RECORD_SIZE;
}

void athena_mst_grant(uintptr_t base, uintptr_t plaintext) {
  uintptr_t record = record_of(base);
  mpu_state saved = open_arena();
  ((uintptr_t *)record)[0] = ((uintptr_t *)record)[1] = plaintext - base;
  close_arena(saved);

  unsigned index = find_window(record);
  if (index == WINDOWS) {
    index = oldest;
    oldest = (oldest + 1) % WINDOWS;
    windows[index] = (struct window){.base = record - record % WINDOW_SIZE};
  }
  windows[index].open |= record_bit(record);
  athena_mpu_set_window(index, windows[index].base, windows[index].open);
}

void athena_mst_revoke(uintptr_t base) {
  uintptr_t record = record_of(base);
  unsigned index = find_window(record);
  if (index < WINDOWS && windows[index].open & record_bit(record)) {
    windows[index].open &= ~record_bit(record);
    athena_mpu_set_window(index, windows[index].base, windows[index].open);
  }
}

#endif
