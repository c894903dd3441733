// Counts instructions exactly, when QEMU runs with `-icount shift=7`: each then takes 128 ns.
#include "report.h"

#include "abi.h"
#include "athena.h"
#include "athena_measure.h"
#include "core/blocks.h"
#include "core/cipher.h"
#include "core/cpu.h"
#include "host.h"

// A 25 MHz timer that counts down, and a 100 Hz counter that tells how often it has wrapped.
#define TIMER_CONTROL REGISTER(0x40000000)
#define TIMER_VALUE REGISTER(0x40000004)
#define TIMER_RELOAD REGISTER(0x40000008)
#define CENTISECONDS REGISTER(0x40028014)
#define TICKS_PER_CENTISECOND 250000u

extern char __flash_bytes[], __data_start[], __bss_end[];

typedef struct {
  uint32_t ticks, centiseconds, calls;
  struct athena_statistics events;
} sample;

// Each call into the library first passes a counter of this many instructions, which are then
// taken off. The library that is measured is thus the one that ships. See count.flags.
#define COUNTER_INSTRUCTIONS 7
uint32_t report_calls;

static sample begin, end;
static bool measuring;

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
  if (measuring) take(&end);
  measuring = false;
}

// The cipher has no branch that depends on data, so one call gives the cost of all.
static __attribute__((noipa)) uint32_t cipher_cost(bool call) {
  athena_block scratch;
  sample from, to;
  take(&from);
  if (!MODE_IS(off) && call) athena_cipher(scratch.words, 0, UINT64_MAX);
  take(&to);
  return instructions_between(&from, &to);
}

static void print(int file, const char *name, uint64_t value) {
  host_print(file, name);
  host_print(file, " ");
  host_print_hex(file, value);
  host_print(file, "\n");
}

#define COUNTED(event) (end.events.event - begin.events.event)

static void print_cipher_costs(int file) {
  uint32_t nothing = cipher_cost(false);
  uint32_t first = cipher_cost(true) - nothing, again = cipher_cost(true) - nothing;
  uint32_t pad_set = first > again ? first - again : 0;
  uint64_t blocks = COUNTED(blocks_ciphered), sets = COUNTED(pad_sets);
  print(file, "crypto_instructions", blocks * again + sets * pad_set);
  print(file, "aes_calls",
        ATHENA_DAES ? blocks + sets * BLOCK_SIZE / 16 : blocks * BLOCK_SIZE / 16);
}

void report_write(const char *path, uintptr_t data_end, uintptr_t halt_pc) {
  int file = host_open(path, HOST_WRITING);
  host_print(file, "mode " QUOTE(ATHENA_MODE) "\n");
  print(file, "daes", ATHENA_DAES);
  print(file, "halt_pc", halt_pc);
  print(file, "has_data", data_end != 0);
  print(file, "instructions", instructions_between(&begin, &end));
  print(file, "library_calls", end.calls - begin.calls);
  print(file, "faults", COUNTED(faults));
  print(file, "blocks_fetched", COUNTED(blocks_fetched));
  print(file, "blocks_written", COUNTED(blocks_written));
  print_cipher_costs(file);
  print(file, "flash_bytes", (uintptr_t)__flash_bytes);
  print(file, "ram_bytes", __bss_end - __data_start);
  host_print(file, "\n");
  char piece[4096];
  for (uintptr_t at = ARENA_START; at < data_end; at += sizeof piece) {
    size_t size = data_end - at < sizeof piece ? data_end - at : sizeof piece;
    athena_copy(piece, (const void *)at, size);
    host_call(HOST_WRITE, file, (uintptr_t)piece, size);
  }
  if (data_end) athena_flush();
  host_call(HOST_CLOSE, file, 0, 0);
}
