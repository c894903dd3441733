// The C library's functions on protected buffers, and the off-chip heap.
#define _GNU_SOURCE
#include <malloc.h>
#include <math.h>
#include <setjmp.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <wchar.h>

char a[200], b[200], *rest;
int numbers[50];
uint32_t state = 1, hash;

static uint32_t below(uint32_t limit) {
  return ((state = state * 1103515245 + 12345) >> 8) % limit;
}
static void mix(uint32_t value) { hash = (hash ^ value) * 16777619u; }
static void mix_order(int order) { mix((order > 0) - (order < 0)); }
static void mix_place(const char *found, const char *start) { mix(found ? found - start : -1); }
static int by_value(const void *x, const void *y) {
  return *(const int *)x / 8 - *(const int *)y / 8;
}

static char *text_in(char *buffer, int longest) {
  char *text = buffer + below(40);
  int length = below(longest);
  for (int i = 0; i < length; i++) text[i] = "aAb, \xE9"[below(6)];
  text[length] = 0;
  return text;
}

static void strings(int round) {
  char near[200];
  char *x = text_in(a, 40), *y = text_in(round % 2 ? b : near, 4);
  size_t n = below(12);
  mix(strlen(x)), mix(strnlen(x, n)), mix(strspn(x, y)), mix(strcspn(x, y));
  mix_order(strcmp(x, y)), mix_order(strncmp(y, x, n)), mix_order(strcoll(x, y));
  mix_order(strcasecmp(x, y)), mix_order(strncasecmp(x, y, n)), mix_order(memcmp(x, x + 1, 90));
  mix_place(strchr(x, *y), x), mix_place(strrchr(x, *y), x), mix_place(strchrnul(x, *y), x);
  mix_place(strstr(x, y), x), mix_place(strcasestr(x, y), x), mix_place(strpbrk(x, y), x);
  mix_place(memchr(x, 'b', n), x), mix_place(memrchr(x, 'b', n), x);
  mix_place(memmem(x, 30, y, strlen(y)), x), mix(strcmp(x, "a") == 0), mix(!memcmp(x, "aA", 2));
  strcat(x, y), strncat(x, y, n), mix(strlcat(x, y, 3 * n));
  for (char *token = strtok(x, ", "); token; token = strtok(NULL, ", ")) mix_place(token, x);
  rest = text_in(a, 20);
  for (char *token; (token = strsep(&rest, ","));) mix_place(token, a);
  strcpy(a + 100, y), strncpy(a + 110, y, n), mix(strlcpy(a + 125, y, n));
  mix_place(stpcpy(a + 140, y), a), mix_place(stpncpy(a + 150, y, n), a);
  mix_place(memccpy(a + 165, a, ',', n), a), mix_place(mempcpy(a + 180, a, n), a);
  memmove(a + below(30), a + below(30), below(170));
  memset(a + below(100), round, n), bzero(a + below(100), n);
  for (int i = 0; i < 200; i++) mix(a[i]);
}

static void heap(void) {
  struct {
    unsigned char *bytes;
    size_t size;
  } live[12] = {0};
  for (int step = 0; step < 250; step++) {
    int i = below(12), alignment = 8 << below(4);
    for (size_t at = 0; at < live[i].size; at += 5) {
      if (live[i].bytes[at] != i + 1) abort();
    }
    size_t size = 1 + below(120), kept = size < live[i].size ? size : live[i].size;
    if (below(3) == 0) {
      live[i].bytes = realloc(live[i].bytes, size);
      if (kept && live[i].bytes[kept - 1] != i + 1) abort();
    } else {
      free(live[i].bytes);
      live[i].bytes = step % 2 ? calloc(size, 1) : memalign(alignment, size);
      if (step % 2 ? live[i].bytes[size - 1] : (uintptr_t)live[i].bytes % alignment) abort();
    }
    memset(live[i].bytes, i + 1, live[i].size = size);
  }
  printf("heap off chip: %d\n", (uintptr_t)live[0].bytes >= 0x60000000);
  for (int i = 0; i < 12; i++) free(live[i].bytes);
  // Freed chunks must have merged for this to go on succeeding.
  for (int i = 1; i < 40; i++) {
    void *volatile low = malloc(i * 50000), *volatile high = malloc(i * 50000);
    if (!low || !high) abort();
    free(low), free(high);
  }
  void *volatile huge = malloc(100 << 20);
  printf("too much: %d\n", huge == NULL);
}

struct {
  unsigned count;
  char word[12], format[24];
  jmp_buf back;
  time_t when;
  struct tm date;
  double whole;
  wchar_t wide[8];
  char stream_buffer[64];
} all = {.format = "%u %11s%n", .when = 1700000000};

// None of these is wrapped.
static void the_rest(void) {
  printf("%d ", sscanf("42 layers", all.format, &all.count, all.word, &numbers[0]));
  printf("%u %s %d\n", all.count, all.word, numbers[0]);
  if (setjmp(all.back) < 3) longjmp(all.back, ++all.count - 42);
  strftime(a, sizeof a, strcpy(all.format, "%F %T %a"), gmtime_r(&all.when, &all.date));
  printf("%u %s %d\n", all.count, a, mktime(&all.date) == all.when);
  printf("%d ", (int)(100 * modf(all.count / 4.0, &all.whole)));
  printf("%d %d ", (int)all.whole, (int)mbstowcs(all.wide, all.word, 8));
  printf("%d %d\n", (int)wcslen(all.wide), time(&all.when) > 1700000000 && all.when > 1700000000);
  setvbuf(stdout, all.stream_buffer, _IOFBF, sizeof all.stream_buffer);
  puts("through a protected buffer");
  fflush(stdout);
}

int main(void) {
  for (int round = 0; round < 12; round++) strings(round);
  printf("strings %08lx\n", (unsigned long)hash);
  heap();
  for (int i = 0; i < 50; i++) numbers[i] = below(100);
  qsort(numbers, 50, sizeof *numbers, by_value);  // Many compare equal, and their order shows.
  for (int i = 0; i < 50; i++) mix(numbers[i]);
  printf("sorted %08lx\n", (unsigned long)hash);
  printf("%d ", snprintf(a, 12, "  %ld.5e1x%s", (long)hash % 100, "and more"));
  printf("%d %g ", atoi(a), strtod(a, &rest));
  printf("%s|%.3s|%ld\n", rest, a, strtol(rest, &rest, 10));
  sprintf(b, "%150s", strdup(a));
  puts(b), fputs(a, stdout), fwrite(b + 140, 1, 10, stdout);
  FILE *file = fmemopen("one\ntwo and three", 17, "r");
  printf("%s", fgets(a, 10, file));
  printf("%d %s\n", (int)fread(a, 1, 7, file), a);
  printf("%s", fgets(a, 4, file));
  the_rest();
  setvbuf(stdout, NULL, _IONBF, 0);
  puts(b);
}
