// A handler and main both add to counters. Prints each way of adding that loses an addition.
#include <athena.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>

#define SYSTICK ((volatile uint32_t *)0xE000E010)
#define ORDER __ATOMIC_SEQ_CST
#define ROUNDS 1500

// The handler adds 1 to the word, and so to each of its narrower views.
volatile union {
  uint8_t byte;
  uint16_t half;
  uint32_t word;
  uint64_t wide;
  atomic_uint standard;
} total;
uint32_t expected;
uint32_t other;
ATHENA_ON_CHIP volatile uint32_t by_handler;

__attribute__((noipa)) static void add(int count) {
  while (count--) total.word++;
}

void SysTick_Handler(void) {
  add(1);
  by_handler++;
}

// The core has no 64-bit atomics, so firmware supplies them.
__attribute__((noipa)) uint64_t __atomic_fetch_add_8(volatile void *place, uint64_t by, int order) {
  __asm volatile("cpsid i" ::: "memory");
  uint64_t old = *(volatile uint64_t *)place;
  *(volatile uint64_t *)place = old + by;
  __asm volatile("cpsie i" ::: "memory");
  return old;
}

// As in CMSIS.
__attribute__((noipa)) static uint32_t load_exclusive(volatile uint32_t *place) {
  uint32_t value;
  __asm volatile("ldrex %0, %1" : "=r"(value) : "Q"(*place));
  return value;
}

__attribute__((noipa)) static int store_exclusive(volatile uint32_t *place, uint32_t value) {
  int failed;
  __asm volatile("strex %0, %2, %1" : "=&r"(failed), "=Q"(*place) : "r"(value));
  return failed;
}

static void fetch_add(void) { __atomic_fetch_add(&total.word, 1, ORDER); }
static void byte(void) { __atomic_add_fetch(&total.byte, 1, ORDER); }
static void half(void) { __sync_fetch_and_sub(&total.half, -1); }
static void wide(void) { __atomic_fetch_add(&total.wide, 1, ORDER); }
static void standard(void) { total.standard += 1; }
static void load(void) { __atomic_load_n(&total.word, ORDER), fetch_add(); }
static void exchange(void) {
  __sync_add_and_fetch(&total.word, __sync_lock_test_and_set(&total.word, 0) + 1);
}

static int try_exchange(void) {
  return __atomic_compare_exchange_n(&total.word, &expected, expected + 1, 1, ORDER, ORDER);
}

static int try_swap(void) {
  uint32_t old = total.word;
  return __sync_bool_compare_and_swap(&total.word, old, old + 1);
}

static int try_exclusive(void) {
  return !store_exclusive(&total.word, load_exclusive(&total.word) + 1);
}

static void assembly(void) {
  __asm volatile("cpsid i\n\tldr r3, %0\n\tadds r3, #1\n\tstr r3, %0\n\tcpsie i"
                 : "+m"(total.word)::"r3", "cc");
}

static void two_operands(void) {
  __asm volatile("cpsid i\n\tldr r3, %1\n\tadds r3, #1\n\tstr r3, %1\n\tstr r3, %0\n\tcpsie i"
                 : "=m"(other), "+m"(total.word)::"r3", "cc");
}

__attribute__((noipa)) static void race(const char *name, void (*step)(void), int (*attempt)(void),
                                        uint32_t mask) {
  by_handler = total.word = 0;
  add(2);
  SYSTICK[1] = 4999, SYSTICK[2] = 0, SYSTICK[0] = 7;
  for (int done = 0; done < ROUNDS;) done += step ? (step(), 1) : attempt();
  SYSTICK[0] = 0;
  uint32_t lost = (ROUNDS + 2 + by_handler - total.word) & mask;
  if (lost || by_handler < 20) printf("%s lost %lu of %lu\n", name, lost, by_handler);
}

#define RACE(step, mask) race(#step, step, NULL, mask)
#define RETRY(attempt) race(#attempt, NULL, attempt, ~0u)

int main(void) {
  RACE(two_operands, ~0u);
  RACE(fetch_add, ~0u), RACE(byte, 0xFF), RACE(half, 0xFFFF), RACE(wide, ~0u);
  RACE(standard, ~0u), RACE(load, ~0u), RACE(exchange, ~0u);
  RACE(assembly, ~0u), RETRY(try_exchange), RETRY(try_swap), RETRY(try_exclusive);
  puts("done");
}
