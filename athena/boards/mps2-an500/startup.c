// Start-up for QEMU's mps2-an500, and the two hooks that ATHENA needs of a board.
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "abi.h"
#include "athena.h"
#include "athena_measure.h"
#include "core/blocks.h"
#include "core/cpu.h"
#include "host.h"
#include "report.h"

#define SCB_CPACR REGISTER(0xE000ED88)
#define CPACR_FPU (0xFu << 20)
#define APPLICATION_EXIT 0x20026
#define HALT_STATUS 134
#define REPORT_OPTION "--athena-report="

extern char __data_start[], __data_end[], __data_load[], __bss_start[], __bss_end[];
extern char __other_start[], __other_load[], end[];
extern char __athena_stack_top[], __athena_libc_heap_end[];
void __libc_init_array(void), __libc_fini_array(void), initialise_monitor_handles(void);
int main(int argc, char **argv);

// A plain build has no allocator but the C library's, so there that one serves off-chip memory.
#define HEAP_START (MODE_IS(off) ? __athena_bss_end : end)
#define HEAP_END (MODE_IS(off) ? __athena_arena_start + ARENA_SIZE : __athena_libc_heap_end)

static char *heap_top;
static const char *report_path;

static __attribute__((noreturn)) void stop(int status, uintptr_t data_end, bool halted,
                                           uintptr_t halt_pc) {
  const char *path = report_path;
  report_path = NULL;
  mask_interrupts();
  if (path) report_write(path, data_end, halted, halt_pc);
  for (;;) host_call(HOST_EXIT, APPLICATION_EXIT, status, 0);
}

// On the main stack, afresh, since a task's may be too small for the report.
static __attribute__((used, noreturn)) void finish(int status) {
  athena_check_guard();
  uintptr_t used = ARENA_START + athena_blocks_used * BLOCK_SIZE;
  stop(status, !can_mask_interrupts() ? 0 : MODE_IS(off) ? (uintptr_t)heap_top : used, false, 0);
}

void _exit(int status) {
  athena_measure_end();
  mask_interrupts();
  register int argument __asm("r0") = status;
  __asm volatile("mov sp, %1\n\tb finish" ::"r"(argument), "r"(__athena_stack_top));
  __builtin_unreachable();
}

int _kill(int process, int signal) {
  (void)process;
  _exit(128 + signal);
}

void *_sbrk(ptrdiff_t growth) {
  if (growth > HEAP_END - heap_top) {
    errno = ENOMEM;
    return (void *)-1;
  }
  heap_top += growth;
  return heap_top - growth;
}

// The AN500 has no random number generator, so the host's stands in for one.
void athena_board_key(uint8_t key[16]) {
  int file = host_open("/dev/urandom", HOST_READING);
  if (file < 0 || host_call(HOST_READ, file, (uintptr_t)key, 16) != 0) {
    athena_board_halt("the host gave no random key", 0, 0);
  }
  host_call(HOST_CLOSE, file, 0, 0);
}

void athena_board_halt(const char *message, uintptr_t address, uintptr_t pc) {
  athena_measure_end();
  int console = host_open(":tt", HOST_APPENDING);
  host_print(console, "athena: ");
  host_print(console, message);
  if (address) {
    host_print(console, "; address ");
    host_print_hex(console, address);
  }
  if (pc) {
    host_print(console, "; pc ");
    host_print_hex(console, pc);
  }
  host_print(console, "\n");
  stop(HALT_STATUS, 0, true, pc);
}

static int read_arguments(char **argv, int limit) {
  static char line[1024];
  if (host_call(HOST_COMMAND_LINE, (uintptr_t)line, sizeof line, 0) != 0) {
    athena_board_halt("the command line is too long", 0, 0);
  }
  int count = 0;
  for (char *rest = line, *word; (word = strsep(&rest, " "));) {
    if (count == 1 && !report_path && strncmp(word, REPORT_OPTION, strlen(REPORT_OPTION)) == 0) {
      report_path = word + strlen(REPORT_OPTION);
    } else if (count < limit) {
      argv[count++] = word;
    } else {
      athena_board_halt("there are too many arguments", 0, 0);
    }
  }
  return count;
}

// QEMU ignores accesses below the RAM, so a stack that overflowed would silently lose its data.
static void guard_stack(void) {
  MPU_RNR = 0;
  MPU_RBAR = 0x10000000;
  MPU_RASR = 27 << 1 | 1;  // No access, to 256 MiB.
  MPU_CTRL = 7;
  full_barrier();
}

static __attribute__((noinline, noreturn)) void run(void) {
  static char *argv[33];
  guard_stack();
  heap_top = HEAP_START;
  report_start_clock();
  int argc = read_arguments(argv, 32);
  athena_init();
  initialise_monitor_handles();
  atexit(__libc_fini_array);
  __libc_init_array();
  athena_measure_begin();
  exit(main(argc, argv));
}

void reset_handler(void) {
  SCB_CPACR |= CPACR_FPU;
  full_barrier();
  memcpy(__data_start, __data_load, __data_end - __data_start);
  memcpy(__other_start, __other_load, end - __other_start);
  memset(__bss_start, 0, __bss_end - __bss_start);
  run();
}

// The C start-up files, which would define these, are not linked.
void _init(void) {}
void _fini(void) {}
void *__dso_handle;

static void unexpected(void) { athena_board_halt("an interrupt has no handler", 0, 0); }
__attribute__((weak, alias("unexpected"))) void NMI_Handler(void), SVC_Handler(void),
    PendSV_Handler(void), SysTick_Handler(void), TIMER1_Handler(void), DUALTIMER_Handler(void);

typedef void (*handler)(void);
__attribute__((section(".vectors"), used)) static const handler vectors[48] = {
    [0] = (handler)__athena_stack_top,
    [1] = reset_handler,
    [2] = NMI_Handler,
    [3 ... 6] = athena_fault_handler,
    [11] = SVC_Handler,
    [14] = PendSV_Handler,
    [15] = SysTick_Handler,
    [16 ... 24] = unexpected,
    [16 + 9] = TIMER1_Handler,
    [16 + 10] = DUALTIMER_Handler,
    [27 ... 47] = unexpected,
};
