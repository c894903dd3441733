// Persists lines of a pool in the way that its argument names.
#define _GNU_SOURCE
#include <fcntl.h>
#include <immintrin.h>
#include <sealsim_roi.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LINE = 64, PAGE = 4096, PAGES = 16 };

#define CHECK(condition) ((condition) ? (void)0 : abort())
#define CLWB(byte) __asm__ volatile("clwb %0" : "+m"(byte) : : "memory")
#define FLUSH_THEN(instruction) \
  pool[0]++;                    \
  CLWB(pool[0]);                \
  __asm__ volatile(instruction : "+m"(word) : : "rax", "rbx", "rcx", "rdx", "memory")

static char *program;
static int file;
static char *pool;
static _Alignas(16) __int128 word;

static char *map(void) {
  char *mapping = mmap(NULL, PAGES * PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  CHECK(mapping != MAP_FAILED);
  return mapping;
}

static void locked(void) {
  FLUSH_THEN("lock incq %0");
  FLUSH_THEN("lock orl $0, %0");
  FLUSH_THEN("lock btsq $3, %0");
  FLUSH_THEN("lock xaddw %%ax, %0");
  FLUSH_THEN("lock cmpxchgq %%rbx, %0");
  FLUSH_THEN("lock cmpxchg16b %0");
  FLUSH_THEN("xchgq %%rax, %0");
  FLUSH_THEN("xchgb %%al, %0");
  FLUSH_THEN("xor %%eax, %%eax; cpuid");
  FLUSH_THEN(".byte 0x0F, 0x01, 0xE8");  // serialize
}

static void unfenced(void) {
  FLUSH_THEN("lfence; xchgq %%rax, %%rbx; cmpxchgq %%rbx, %0; cmpxchg16b %0");
  pool[PAGE] = 1;
  CHECK(!msync(pool, PAGES * PAGE, MS_ASYNC));
}

static void by_msync(void) {
  for (int page = 0; page < 4; page++) pool[page * PAGE] = 1;
  CHECK(!msync(pool + PAGE, PAGE + 1, MS_SYNC));
  pool[PAGE] = 2;
  CHECK(!msync(pool + PAGE, 1, MS_SYNC));
  CHECK(!msync(pool + PAGE, 2 * PAGE, MS_SYNC));
}

static void by_fsync(void) {
  volatile char *other = map();
  other[0] = 1;
  CHECK(!fsync(file));
  other[0] = 2;
  CHECK(!fdatasync(file));
  other[0] = 3;
  other[PAGE] = 1;
  CHECK(!sync_file_range(file, 0, PAGE, SYNC_FILE_RANGE_WRITE));
  CHECK(!munmap((void *)other, PAGES * PAGE));
  CHECK(!fsync(file));
}

// Seven lines of the pool. Standard output is no part of it.
static void by_write(void) {
  static char bytes[4 * LINE];
  off_t from = 0;
  off_t to = 4 * PAGE;
  CHECK(write(file, bytes, 2 * LINE) == 2 * LINE);
  CHECK(pwrite(file, bytes, LINE, PAGE + 1) == LINE);
  CHECK(writev(file, &(struct iovec){bytes, LINE}, 1) == LINE);
  CHECK(sendfile(file, file, &from, LINE) == LINE);
  CHECK(copy_file_range(file, &from, file, &to, LINE, 0) == LINE);
  CHECK(write(STDOUT_FILENO, "printed\n", 8) == 8);
}

static void by_read(void) {
  CHECK(read(open("/dev/zero", O_RDONLY), pool, 3 * LINE) == 3 * LINE);
  for (int line = 0; line < 4; line++) CLWB(pool[line * LINE]);
  _mm_sfence();
}

static void by_alias(void) {
  char *other = map();
  for (int n = 0; n < 3; n++) {
    pool[0]++;
    CLWB(other[0]);
    _mm_sfence();
  }
}

static void streams(void) {
  for (int at = 0; at < 4 * LINE; at += 8) {
    for (int page = 1; page < 6; page++) _mm_stream_si64((long long *)(pool + page * PAGE + at), 1);
  }
  for (int at = 0; at < LINE; at += 16) {
    _mm_maskmoveu_si128(_mm_set1_epi8(1), _mm_set1_epi8(-1), pool + at);
  }
  _mm_sfence();
}

static void spawn(char *way) {
  pid_t child;
  CHECK(!posix_spawn(&child, program, NULL, NULL, (char *[]){program, way, "unmarked", NULL},
                     environ));
  CHECK(wait(NULL) == child);
}

// The parent flushes what its child stored, to a page that neither had used.
static void forks(void) {
  if (!fork()) {
    pool[0] = 1;
    _exit(0);
  }
  wait(NULL);
  CLWB(pool[0]);
}

static void vforks(void) {
  if (!vfork()) _exit(execl(program, program, "streams", "unmarked", NULL));
  wait(NULL);
}

static void spawns(void) { spawn("msync"); }

static void shell(void) { CHECK(!system("exec >/dev/null; echo 1 >written")); }

// The child waits for the parent's end of the pipe to close.
static void daemonises(void) {
  int ends[2];
  CHECK(!pipe(ends));
  if (fork()) return;
  close(ends[1]);
  CHECK(!read(ends[0], pool, 1));
  sleep(2);
}

static void prepared(void) {
  SEALSIM_ROI_END();
  forks();
  SEALSIM_TRACE_BEGIN();
  SEALSIM_ROI_BEGIN();
  by_alias();
  SEALSIM_ROI_END();
  _exit(0);
}

static const struct {
  const char *name;
  void (*run)(void);
} ways[] = {
    {"locked", locked},     {"unfenced", unfenced}, {"msync", by_msync}, {"fsync", by_fsync},
    {"write", by_write},    {"read", by_read},      {"alias", by_alias}, {"streams", streams},
    {"fork", forks},        {"vfork", vforks},      {"spawn", spawns},   {"system", shell},
    {"daemon", daemonises}, {"prepared", prepared},
};

int main(int argc, char **argv) {
  CHECK(argc >= 2);
  program = argv[0];
  file = fileno(tmpfile());
  CHECK(!ftruncate(file, PAGES * PAGE));
  pool = map();
  for (size_t n = 0; n < sizeof ways / sizeof *ways; n++) {
    if (strcmp(argv[1], ways[n].name)) continue;
    if (argc == 2) SEALSIM_ROI_BEGIN();
    ways[n].run();
    if (argc == 2) SEALSIM_ROI_END();
    return 0;
  }
  return 2;
}
