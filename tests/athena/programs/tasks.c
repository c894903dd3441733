// Three tasks on the process stack, and two nested handlers, all use protected memory in every way.
// Timers preempt them after gaps of random length, up to each of the arguments in ticks. What is
// printed does not depend on where they strike.
//
// With the argument `latency`, main does the tasks' work, and prints the longest wait of a handler.
#include <athena.h>
#include <reent.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define OPAQUE __attribute__((noipa))
#define REGISTER(address) (*(volatile uint32_t *)(address))
#define SYSTICK ((volatile uint32_t *)0xE000E010)
#define CLOCK REGISTER(0x40000004)  // Counts down, 3.2 ticks for each instruction.
#define TIMER1 ((volatile uint32_t *)0x40001000)
#define TIMER1_IRQ 9
#define TASKS 3
#define WORDS 72

struct workspace {
  uint32_t words[WORDS];
  uint8_t bytes[WORDS];
  float reals[8];
  struct node {
    struct node *next;
    uint16_t key;
    unsigned flags : 5;
  } nodes[6];
  char text[24];
  uint32_t hash;
};

// Neighbours share blocks, so a stale copy of one would undo another's stores.
struct workspace spaces[24];
uint32_t shared_total;
struct {
  uint32_t runs;
  uint32_t copies[10];
} of_handler[2];
volatile int finished;
uint32_t *stack_pointers[TASKS + 1];
unsigned current;  // PendSV reaches this by a fault, as an RTOS's does.

ATHENA_ON_CHIP uint64_t stacks[TASKS + 1][512];
ATHENA_ON_CHIP volatile struct {
  uint32_t longest_gap, random, runs[2], switches, nested, errors, in_systick, heap_depth;
  uint32_t last_entry, longest_wait;
} log;

static uint32_t mix(uint32_t hash, uint32_t value) { return (hash ^ value) * 16777619u; }

OPAQUE static void stride(uint32_t *to, const uint8_t *from, int count) {
  for (int i = 0; i < count; i++) to[i] = to[i] * 3 + from[i];
}

OPAQUE static uint32_t gather(const uint32_t *table, uint8_t *indices, int count) {
  uint32_t sum = 0;
  for (int i = 0; i < count; i++) indices[i] += sum += table[indices[i] % WORDS];
  return sum;
}

OPAQUE static uint32_t walk(struct node *node, uint32_t hash) {
  for (; node; node = node->next) {
    hash = mix(hash, node->key += hash);
    if (hash & 4) node->flags += 3;
    hash = mix(hash, node->flags);
  }
  return hash;
}

OPAQUE static void work(struct workspace *own) {
  for (int i = 0; i < WORDS; i++) own->bytes[i] += i * 29 + own->hash;
  stride(own->words, own->bytes, WORDS);
  own->hash = mix(own->hash, gather(own->words, own->bytes, 24));
  for (int i = 0; i < 5; i++) own->nodes[i].next = &own->nodes[i + 1];
  own->hash = walk(own->nodes, own->hash);
  for (int i = 0; i < 8; i++) own->reals[i] = own->reals[i] / 2 + own->bytes[i];
  memmove(own->words + 1, own->words, 200);
  __atomic_fetch_add(&shared_total, 1, __ATOMIC_SEQ_CST);
  utoa(own->hash, own->text, 10);
  uint32_t *record = calloc(3, sizeof *record);
  record[own->hash % 3] = strtoul(own->text, NULL, 10);
  own->hash = mix(own->hash, record[0] + record[1] + own->words[40] + (uint32_t)own->reals[7]);
  free(record);
}

void __malloc_lock(struct _reent *unused) {
  __asm volatile("msr basepri, %0" ::"r"(0xE0) : "memory");
  log.heap_depth++;
}

void __malloc_unlock(struct _reent *unused) {
  if (!--log.heap_depth) __asm volatile("msr basepri, %0" ::"r"(0) : "memory");
}

static uint32_t next_gap(void) {
  log.random = log.random * 1103515245 + 12345;
  return 40 + (log.random >> 8) % log.longest_gap;
}

static void start_systick(void) { SYSTICK[1] = next_gap(), SYSTICK[2] = 0, SYSTICK[0] = 7; }

OPAQUE static void handle(int which) {
  uint32_t runs = log.runs[which]++, *copies = of_handler[which].copies;
  log.errors |= of_handler[which].runs++ != runs;
  for (int i = 0; i < 10; i++) log.errors |= copies[i]++ != runs;
  __atomic_fetch_add(&shared_total, 1, __ATOMIC_SEQ_CST);
}

// Each timer starts again as its handler ends, so that the tasks run however slow the mode is.
void SysTick_Handler(void) {
  SYSTICK[0] = 0;
  log.in_systick = 1;
  if (log.random & 0x10000) {
    REGISTER(0xE000ED04) = 1 << 28;  // PendSV.
  } else {
    handle(0);
    start_systick();
  }
  log.in_systick = 0;
}

void TIMER1_Handler(void) {
  if (!log.longest_gap) {
    uint32_t now = CLOCK, wait = log.last_entry - now;
    if (log.last_entry && wait > log.longest_wait) log.longest_wait = wait;
    TIMER1[3] = 1, TIMER1[1] = 160;
    log.last_entry = now;
    return;
  }
  TIMER1[0] = 0, TIMER1[3] = 1;
  log.nested += log.in_systick;
  handle(1);
  TIMER1[1] = 12 * next_gap(), TIMER1[0] = 9;
}

__attribute__((used)) static uint32_t *switch_task(uint32_t *stack, unsigned from) {
  log.switches++;
  stack_pointers[from] = stack;
  stack = stack_pointers[current = (from + 1) % (TASKS + 1)];
  start_systick();
  return stack;
}

__attribute__((naked)) void PendSV_Handler(void) {
  __asm(
      "mrs r0, psp\n tst lr, #16\n it eq\n vstmdbeq r0!, {s16-s31}\n stmdb r0!, {r4-r11, lr}\n"
      "ldr r1, =current\n ldr r1, [r1]\n bl switch_task\n"
      "ldmia r0!, {r4-r11, lr}\n tst lr, #16\n it eq\n vldmiaeq r0!, {s16-s31}\n"
      "msr psp, r0\n bx lr\n .ltorg");
}

static void task(struct workspace *own) {
  work(own);
  work(own);
  __atomic_fetch_add(&finished, 1, __ATOMIC_SEQ_CST);
  for (;;) REGISTER(0xE000ED04) = 1 << 28;
}

static void run_tasks(void) {
  for (int i = 1; i <= TASKS; i++) {
    uint32_t *frame = (uint32_t *)(stacks[i] + 512) - 8;
    frame[0] = (uintptr_t)&spaces[i], frame[6] = (uintptr_t)task & ~1, frame[7] = 1 << 24;
    frame[-1] = 0xFFFFFFFD;
    stack_pointers[i] = frame - 9;
  }
  finished = 0;
  start_systick();
  TIMER1[1] = next_gap(), TIMER1[0] = 9;
  while (finished < TASKS) REGISTER(0xE000ED04) = 1 << 28;
  __asm volatile("cpsid i" ::: "memory");
  SYSTICK[0] = TIMER1[0] = 0, TIMER1[3] = 1;
  REGISTER(0xE000ED04) = 1 << 27 | 1 << 25, REGISTER(0xE000E280) = 1 << TIMER1_IRQ;
  __asm volatile("cpsie i" ::: "memory");
}

__attribute__((naked)) static void on_process_stack(uint64_t *top, void (*entry)(void)) {
  __asm(
      "push {r4, lr}\n msr psp, r0\n mrs r2, control\n orr r2, #2\n msr control, r2\n isb\n"
      "blx r1\n mrs r2, control\n bic r2, #2\n msr control, r2\n isb\n pop {r4, pc}");
}

// The timer asks every 50 instructions, so no stretch with interrupts masked goes unseen.
static void measure_latency(void) {
  TIMER1[1] = 160, TIMER1[0] = 9;
  for (int i = 0; i < 48; i++) work(&spaces[i % 24]);
  athena_flush();
  TIMER1[0] = 0;
  printf("%lu\n", log.longest_wait * 5 / 16);
}

int main(int argc, char **argv) {
  REGISTER(0xE000ED20) = 0x80FF0000;  // SysTick is below TIMER1, and PendSV is lowest.
  REGISTER(0xE000E100) = 1 << TIMER1_IRQ;
  TIMER1[2] = UINT32_MAX;
  if (strcmp(argv[1], "latency") == 0) return measure_latency(), 0;
  for (int i = 1; i < argc; i++) {
    log.longest_gap = atoi(argv[i]);
    on_process_stack(stacks[0] + 512, run_tasks);
    printf("%08lx\n", mix(mix(spaces[1].hash, spaces[2].hash), spaces[3].hash));
  }
  printf("%lu additions by tasks, %lu errors in handlers\n",
         shared_total - log.runs[0] - log.runs[1], log.errors);
  fprintf(stderr, "%lu switches, %lu nested\n", log.switches, log.nested);
}
