// Counts instructions exactly, when QEMU runs with `-icount shift=7`: each then takes 128 ns.
#include "report.h"

#include "abi.h"
#include "athena.h"
#include "athena_measure.h"
#include "audit.h"
#include "core/blocks.h"
#include "core/cipher.h"
#include "core/cpu.h"
#include "core/memo.h"
#include "core/mpu.h"
#include "core/smr.h"
#include "host.h"

// A 25 MHz timer that counts down, and a 100 Hz counter that tells how often it has wrapped.
#define TIMER_CONTROL REGISTER(0x40000000)
#define TIMER_VALUE REGISTER(0x40000004)
#define TIMER_RELOAD REGISTER(0x40000008)
#define CENTISECONDS REGISTER(0x40028014)
#define TICKS_PER_CENTISECOND 250000u

extern char __flash_bytes[], __data_start[], end[];

typedef struct {
  uint32_t ticks, centiseconds, calls;
  struct athena_statistics events;
} sample;

// Each call into the library first passes a counter of this many instructions, which are then
// taken off. The library that is measured is thus the one that ships. See count.flags.
#define COUNTER_INSTRUCTIONS 7
uint32_t report_calls;
// Those that count.S adds to each write-back, besides the audit itself.
#define AUDIT_INSTRUCTIONS 4

static sample begin;
static sample finish;
static bool measuring;

#define COUNTED(event) (finish.events.event - begin.events.event)

void report_start_clock(void) {
  TIMER_RELOAD = UINT32_MAX;
  TIMER_CONTROL = 1;
}

static __attribute__((noipa)) void take(sample *now) {
  now->ticks = -TIMER_VALUE;
  now->centiseconds = CENTISECONDS;
  now->calls = report_calls;
  now->events = athena_statistics;
}

static uint64_t instructions_between(const sample *from, const sample *to) {
  uint64_t roughly = (uint64_t)(to->centiseconds - from->centiseconds) * TICKS_PER_CENTISECOND;
  uint64_t ticks = roughly + (int32_t)(to->ticks - from->ticks - (uint32_t)roughly);
  return (ticks * 5 + 8) / 16 - (uint64_t)(to->calls - from->calls) * COUNTER_INSTRUCTIONS;
}

void athena_measure_begin(void) {
  measuring = true;
  take(&begin);
}

void athena_measure_end(void) {
  if (measuring) take(&finish);
  measuring = false;
}

// The cipher has no branch that depends on data, so one call gives the cost of all.
static __attribute__((noipa)) uint32_t cipher_cost(bool call) {
  static athena_block scratch;
  sample from, to;
  take(&from);
  if (!MODE_IS(off) && call) cipher_block(scratch.words, 0, UINT64_MAX);
  take(&to);
  return instructions_between(&from, &to);
}

// In assembly, so that the two cases differ by just the audit and its call.
static __attribute__((noipa)) uint32_t audit_cost(bool call) {
#if HAS_SMR
  const athena_block *block = athena_smr.blocks;
#else
  const athena_block *block = (const athena_block *)__data_start;
#endif
  uint32_t sum = audit_sum;
  sample from;
  sample to;
  mpu_state saved = open_arena();
  take(&from);
  __asm volatile("mov r0, %1\n\tmov r1, %2\n\tcbz %0, 1f\n\tbl audit_write\n1:" ::"l"(call),
                 "r"(block), "r"(ARENA_START)
                 : "r0", "r1", "r2", "r3", "ip", "lr", "cc", "memory");
  take(&to);
  close_arena(saved);
  audit_sum = sum;
  return instructions_between(&from, &to) - call;
}

static uint64_t program_instructions(void) {
  uint64_t total = instructions_between(&begin, &finish);
  uint64_t audits = COUNTED(blocks_written);
  if (!audits) return total;
  return total - audits * (audit_cost(true) - audit_cost(false) + AUDIT_INSTRUCTIONS);
}

static void print(int file, const char *name, uint64_t value) {
  host_print(file, name);
  host_print(file, " ");
  host_print_hex(file, value);
  host_print(file, "\n");
}

static void print_cipher_costs(int file) {
  uint32_t nothing = cipher_cost(false);
  uint32_t first = cipher_cost(true) - nothing, again = cipher_cost(true) - nothing;
  uint32_t pad_set = first > again ? first - again : 0;
  uint64_t blocks = COUNTED(blocks_ciphered), sets = COUNTED(pad_sets);
  print(file, "crypto_instructions", blocks * again + sets * pad_set);
  uint64_t calls = ATHENA_DAES ? blocks + sets * BLOCK_SIZE / 16 : blocks * BLOCK_SIZE / 16;
  print(file, "aes_calls", USES_CHACHA20 ? 0 : calls);
}

void report_write(const char *path, uintptr_t data_end, bool halted, uintptr_t halt_pc) {
#if MODE_IS(mot)
  athena_strips_waiting = 0;  // Their tasks will not run again.
#endif
  // First, because timing the cipher would upset a transfer that a preempted task has begun.
  if (data_end) athena_flush();
  int file = host_open(path, HOST_WRITING);
  host_print(file, "mode " QUOTE(ATHENA_MODE) "\n");
  print(file, "daes", ATHENA_DAES);
  print(file, "halted", halted);
  print(file, "halt_pc", halt_pc);
  print(file, "has_data", data_end != 0);
  print(file, "instructions", program_instructions());
  print(file, "library_calls", finish.calls - begin.calls);
  print(file, "faults", COUNTED(faults));
  print(file, "emulated_accesses", COUNTED(emulated_accesses));
  print(file, "blocks_fetched", COUNTED(blocks_fetched));
  print(file, "blocks_written", COUNTED(blocks_written));
  print_cipher_costs(file);
  print(file, "flash_bytes", (uintptr_t)__flash_bytes);
  print(file, "ram_bytes", end - __data_start);
  print(file, "protected_bytes", PROTECTED_SIZE);
  print(file, "audit_sum", audit_sum);
  host_print(file, "\n");
  static char piece[1024];
  for (uintptr_t at = ARENA_START; at < data_end; at += sizeof piece) {
    size_t size = data_end - at < sizeof piece ? data_end - at : sizeof piece;
    athena_copy(piece, (const void *)at, size);
    host_call(HOST_WRITE, file, (uintptr_t)piece, size);
  }
  if (data_end) athena_flush();  // Nothing is dirty now, so this only takes the indications out.
  host_call(HOST_CLOSE, file, 0, 0);
}
