// One thread persists for long with few instructions, and then sets a flag for which the other
// spins. The two arguments say whether each sees the flag as a byte, a word or a part of a file.
#include <immintrin.h>
#include <pthread.h>
#include <sealsim_roi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { FENCES = 1000, STEPS = 2000000 };

static _Alignas(64) volatile union {
  long word;
  char bytes[sizeof(long)];
} flag;
static _Alignas(64) long persisted[8];
static int file;

static void *set(void *as) {
  for (int n = 0; n < FENCES; n++) {
    persisted[0]++;
    _mm_clwb(persisted);
    _mm_sfence();
  }
  if (!strcmp(as, "byte")) flag.bytes[5] = 1;
  if (!strcmp(as, "word")) flag.word = -1;
  if (!strcmp(as, "file") && pwrite(file, "y", 1, 1) != 1) abort();
  return NULL;
}

static int is_set(const char *as) {
  char seen[2];
  if (!strcmp(as, "file")) return pread(file, seen, 2, 0) == 2 && seen[1] == 'y';
  return strcmp(as, "byte") ? flag.word != 0 : flag.bytes[5] != 0;
}

int main(int argc, char **argv) {
  file = fileno(tmpfile());
  if (argc != 3 || write(file, "nn", 2) != 2) return 2;
  pthread_t thread;
  SEALSIM_ROI_BEGIN();
  pthread_create(&thread, NULL, set, argv[1]);
  while (!is_set(argv[2])) _mm_pause();
  long left = STEPS;
  __asm__ volatile("1: dec %0; jnz 1b" : "+r"(left));
  pthread_join(thread, NULL);
  SEALSIM_ROI_END();
}
