// One thread computes, and then lets the other compute, in the way that its argument names.
#include <pthread.h>
#include <sealsim_roi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { STEPS = 200000, MORE_THAN_A_PIPE = 100000, MANY_STORES = 1 << 20, REGIONS = 200 };

#define CHECK(condition) ((condition) ? (void)0 : abort())

static const char *way;
static int ends[2], file;
static char bytes[MORE_THAN_A_PIPE];
static _Alignas(4096) volatile char flag[4096], scratch[MANY_STORES];

static int is(const char *name) { return !strcmp(way, name); }

// A cycle a step.
static void compute(long steps) { __asm__ volatile("1: dec %0; jnz 1b" : "+r"(steps)); }

static void *first(void *unused) {
  compute(is("regions") ? 10 * STEPS : STEPS);
  if (is("full pipe")) CHECK(read(ends[0], bytes, sizeof bytes) > 0);
  if (is("file")) CHECK(pwrite(file, "y", 1, 0) == 1);
  if (!is("late")) return unused;
  flag[0] = 1;
  for (int n = 0; n < MANY_STORES; n++) scratch[n] = 1;
  return unused;
}

__attribute__((noipa)) void hand_over(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, first, NULL);
  char seen = 0;
  if (is("full pipe")) CHECK(write(ends[1], bytes, sizeof bytes) > 0);
  while (is("file") && seen != 'y') CHECK(pread(file, &seen, 1, 0) == 1 && !usleep(1000));
  while (is("late") && !flag[0]) usleep(500000);
  // Long enough for the two to drift apart.
  if (is("regions")) compute(4 * STEPS);
  for (int n = 0; is("regions") && n < REGIONS; n++) {
    SEALSIM_ROI_BEGIN();
    compute(STEPS / REGIONS);
    SEALSIM_ROI_END();
  }
  compute(is("late") ? 20 * STEPS : STEPS);
  pthread_join(thread, NULL);
}

int main(int argc, char **argv) {
  CHECK(argc == 2 && !pipe(ends));
  way = argv[1];
  file = fileno(tmpfile());
  CHECK(write(file, "n", 1) == 1);
  hand_over();
}
