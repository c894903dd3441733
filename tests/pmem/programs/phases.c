// Sets up for 200,000 instructions, and then works for 20,000, or reads lines that no cache holds.
#include <sealsim_roi.h>
#include <string.h>

enum { LINES = 2000, LINE = 64, AHEAD = 12 };

static char data[(LINES + AHEAD) * LINE];

__attribute__((noipa)) static void spin(long steps) {
  __asm__ volatile("1: dec %0; jnz 1b" : "+r"(steps));
}

__attribute__((noipa)) void set_up(void) {
  spin(50000);
  spin(50000);
}

__attribute__((noipa)) void work(void) { spin(10000); }

// The instructions between two reads keep them from overlapping in the window.
static void scan(int prefetches) {
  for (const volatile char *at = data; at < data + LINES * LINE; at += LINE) {
    if (prefetches) __builtin_prefetch((const char *)at + AHEAD * LINE);
    (void)*at;
    spin(*at + 200);
  }
}

int main(int argc, char **argv) {
  const char *way = argc > 1 ? argv[1] : "";
  if (*way) SEALSIM_ROI_BEGIN();
  if (strstr(way, "scan")) {
    scan(!strcmp(way, "prefetched scan"));
  } else {
    set_up();
    work();
  }
  if (*way) SEALSIM_ROI_END();
  return 0;
}
