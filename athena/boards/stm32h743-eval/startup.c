// Start-up for ST's STM32H743I-EVAL. It builds, but it has never run on silicon.
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "athena.h"
#include "peripherals.h"
#include "registers.h"

#define INTERRUPTS 150

extern char __data_start[], __data_end[], __data_load[], __bss_start[], __bss_end[], end[];
extern char __athena_stack_top[], __athena_libc_heap_end[], __vectors[];
void __libc_init_array(void);
int main(int argc, char **argv);

void *_sbrk(ptrdiff_t growth) {
  static char *top = end;
  if (growth > __athena_libc_heap_end - top) {
    errno = ENOMEM;
    return (void *)-1;
  }
  top += growth;
  return top - growth;
}

// ATHENA's own regions are the highest, and so outrank these.
static void set_up_mpu(void) {
  enum { SELECT = 16, NEVER_EXECUTE = 1 << 28, READ_WRITE = 3 << 24, WRITE_BACK = 0xB << 16 };
  // A speculative read of an external bank with nothing on it can hang the core, so all from
  // 0x60000000 to 0xDFFFFFFF is closed.
  MPU_RBAR = 0 | SELECT | 0;
  MPU_RASR = NEVER_EXECUTE | 0x87 << 8 | 31 << 1 | 1;
  // The SDRAM's 32 MiB, as normal memory.
  MPU_RBAR = 0xD0000000 | SELECT | 1;
  MPU_RASR = NEVER_EXECUTE | READ_WRITE | WRITE_BACK | 24 << 1 | 1;
  MPU_CTRL = 7;
  full_barrier();
}

// The data cache has 128 sets of 4 ways.
static void start_caches(void) {
  SCB_ICIALLU = 0;
  SCB_CSSELR = 0;
  full_barrier();
  for (uint32_t set = 0; set < 128; set++) {
    for (uint32_t way = 0; way < 4; way++) SCB_DCISW = way << 30 | set << 5;
  }
  full_barrier();
  SCB_CCR |= 3u << 16;
  full_barrier();
}

void reset_handler(void) {
  SCB_CPACR |= 0xFu << 20;
  SCB_VTOR = (uintptr_t)__vectors;
  full_barrier();
  memcpy(__data_start, __data_load, __data_end - __data_start);
  memset(__bss_start, 0, __bss_end - __bss_start);
  board_start_cycle_counter();
  board_start_console();
  board_start_sdram();
  set_up_mpu();
  start_caches();
  athena_init();
  __libc_init_array();
  exit(main(0, (char *[]){NULL}));
}

// The C start-up files, which would define these, are not linked.
void _init(void) {}
void _fini(void) {}
void *__dso_handle;

static void unexpected(void) { athena_board_halt("an interrupt has no handler", 0, 0); }

// IRQ_Handler serves all of the chip's own interrupts, and finds which in IPSR.
__attribute__((weak, alias("unexpected"))) void NMI_Handler(void), SVC_Handler(void),
    PendSV_Handler(void), SysTick_Handler(void), IRQ_Handler(void);

typedef void (*handler)(void);
__attribute__((section(".vectors"), used)) static const handler vectors[16 + INTERRUPTS] = {
    [0] = (handler)__athena_stack_top,
    [1] = reset_handler,
    [2] = NMI_Handler,
    [3 ... 6] = athena_fault_handler,
    [11] = SVC_Handler,
    [14] = PendSV_Handler,
    [15] = SysTick_Handler,
    [16 ... 15 + INTERRUPTS] = IRQ_Handler,
};
