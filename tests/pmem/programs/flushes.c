// Persists lines of a file with each kind of flush and of operand. An argument adds a misdeed.
#include <fcntl.h>
#include <immintrin.h>
#include <pthread.h>
#include <sealsim_roi.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static _Alignas(64) char global[64];
static _Thread_local _Alignas(64) char local[64];

static void *sleeps(void *unused) { return pause() ? unused : NULL; }

static _Alignas(4096) long guarded[1024];

static void unguard(int signal) {
  (void)signal;
  mprotect(guarded + 512, 4096, PROT_READ | PROT_WRITE);
}

// The store that faults must be tried again with the registers that it had.
__attribute__((noipa)) static int fill_guarded(void) {
  signal(SIGSEGV, unguard);
  mprotect(guarded + 512, 4096, PROT_NONE);
  long value = 0;
  for (long *at = guarded; at < guarded + 1024;) {
    __asm__ volatile("inc %1; add $8, %0; mov %1, -8(%0); inc %1"
                     : "+r"(at), "+r"(value)::"memory");
  }
  return guarded[512] != 1025 || value != 2048;
}

static void persist_nine_lines(char *file, char *alias) {
  for (int line = 0; line < 6; line++) ((volatile char *)file)[64 * line] = 1;
  *(volatile char *)global = *(volatile char *)local = 1;
  register char *high __asm__("r12") = file + 64;
  register long index __asm__("r9") = 16;
  __asm__ volatile("clwb (%0)" ::"r"(file) : "memory");
  __asm__ volatile("clflushopt (%0)" ::"r"(high) : "memory");
  __asm__ volatile("clwb (%0,%1,8)" ::"r"(file), "r"(index) : "memory");
  __asm__ volatile("clflush -64(%0)" ::"r"(file + 256) : "memory");
  __asm__ volatile("clwb 256(%0)" ::"r"(file) : "memory");
  __asm__ volatile("clwb 320(%0)" ::"r"(alias) : "memory");
  __asm__ volatile("clwb %0" ::"m"(global) : "memory");
  __asm__ volatile("clwb %0" ::"m"(local) : "memory");
  _mm_sfence();
  for (int part = 0; part < 4; part++)
    _mm_stream_si128((__m128i *)(file + 512) + part, _mm_set1_epi8(1));
  _mm_lfence();
  _mm_mfence();
}

int main(int argc, char **argv) {
  const char *misdeed = argc > 1 ? argv[1] : "";
  int descriptor = fileno(tmpfile());
  if (ftruncate(descriptor, 4096)) return 1;
  char *file = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  char *alias = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  pthread_t thread;
  if (!strcmp(misdeed, "exec") && !pthread_create(&thread, NULL, sleeps, NULL)) {
    execl("/no/such/program", "program", NULL);
    execl(argv[0], argv[0], "unmarked", NULL);
  }
  unsigned long context = 0;
  if (!strcmp(misdeed, "aio") && !syscall(SYS_io_setup, 1, &context)) {
    syscall(SYS_io_submit, context, 0, NULL);
  }
  if (!strcmp(misdeed, "fault")) return fill_guarded();
  if (!strcmp(misdeed, "signal")) raise(SIGTERM);
  if (!strcmp(misdeed, "unopened")) SEALSIM_ROI_END();
  if (!strcmp(misdeed, "avx512")) __asm__ volatile("vpxord %zmm0, %zmm0, %zmm0");

  persist_nine_lines(file, alias);
  if (strcmp(misdeed, "unmarked")) SEALSIM_ROI_BEGIN();
  persist_nine_lines(file, alias);
  if (strcmp(misdeed, "unmarked")) SEALSIM_ROI_END();
  return !strcmp(misdeed, "fail") ? 3 : 0;
}
