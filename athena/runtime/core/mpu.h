// The MPU as a safety net (section 6.2.3). One region, the guard, denies the whole arena. MST's
// windows lie over it. They are the highest regions, so they outrank the firmware's own.
#ifndef ATHENA_MPU_H
#define ATHENA_MPU_H

#include "cpu.h"

enum { SUBREGIONS = 8, RASR_READ_WRITE = 1 << 24 };

extern struct athena_guard {
  uint32_t region;
  uint32_t closed;  // Its MPU_RASR, which is 0 before `athena_init`.
} athena_guard;

void athena_mpu_init(void);

// Lets the subregions in the mask `open` be read, in the 256 bytes at `base`.
void athena_mpu_set_window(unsigned window, uintptr_t base, uint8_t open);

// Interrupts stay masked until `close_arena`, so no other code ever finds the arena open.
static inline uint32_t open_arena(void) {
  uint32_t primask = mask_interrupts();
  MPU_RNR = athena_guard.region;
  MPU_RASR = athena_guard.closed | RASR_READ_WRITE;
  full_barrier();
  return primask;
}

static inline void close_arena(uint32_t primask) {
  data_barrier();
  MPU_RASR = athena_guard.closed;
  full_barrier();
  restore_interrupts(primask);
}

#endif
