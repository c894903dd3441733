#include "mpu.h"

#include "../arena.h"
#include "athena.h"
#include "config.h"

// Normal memory, write-back with write allocation, not shared, never executed. The data cache may
// hold the arena with no maintenance: it sees only ciphertext, and no other master uses it. All our
// regions have the same attributes, because Armv7-M gives no coherence between different ones.
#define RASR_ARENA (1u << 28 | 1u << 19 | 1u << 17 | 1u << 16 | 1u)
#define RASR_READ_ONLY (5u << 24)
#define RASR_SIZE(bits) (((bits) - 1) << 1)
#define RASR_SUBREGIONS(open) ((~(uint32_t)(open) & 0xFF) << 8)

// On, also in HardFault, with the default map behind the regions.
#define CTRL_ENABLE 7u
#define SHCSR_MEMFAULTENA (1u << 16)

struct athena_guard athena_guard;

static void set_region(uint32_t region, uintptr_t base, uint32_t attributes) {
  uint32_t primask = mask_interrupts();
  data_barrier();
  MPU_RNR = region;
  MPU_RASR = 0;  // Or else the old attributes would briefly apply at the new base.
  MPU_RBAR = base;
  MPU_RASR = attributes;
  full_barrier();
  restore_interrupts(primask);
}

void athena_mpu_init(void) {
  uint32_t regions = MPU_TYPE >> 8 & 0xFF;
  if (regions < WINDOWS + 1) athena_board_halt("the MPU has too few regions", 0, 0);
  unsigned bits = 32 - __builtin_clz(ARENA_SIZE - 1);
  unsigned eighths = ARENA_SIZE >> (bits - 3);
  athena_guard.region = regions - 1 - WINDOWS;
  athena_guard.closed = RASR_ARENA | RASR_SIZE(bits) | RASR_SUBREGIONS((1u << eighths) - 1);
  set_region(athena_guard.region, ARENA_START, athena_guard.closed);
  for (uint32_t region = athena_guard.region + 1; region < regions; region++) {
    set_region(region, 0, 0);
  }
  SCB_SHCSR |= SHCSR_MEMFAULTENA;
  MPU_CTRL = CTRL_ENABLE;
  full_barrier();
}

void athena_mpu_set_window(unsigned window, uintptr_t base, uint8_t open) {
  set_region(athena_guard.region + 1 + window, base,
             RASR_ARENA | RASR_READ_ONLY | RASR_SIZE(8) | RASR_SUBREGIONS(open));
}
