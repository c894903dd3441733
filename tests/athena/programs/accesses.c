// Every kind of access, at every offset in a block.
#include <complex.h>
#include <math.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define OPAQUE __attribute__((noipa))

struct __attribute__((packed)) loose {
  char tag;
  uint16_t half;
  uint32_t word;
  uint64_t wide;
  float single;
  double twice;
  unsigned low : 3;
  int64_t spread : 63;
  int sign : 5;
};
struct bits {
  volatile unsigned a : 8, b : 11;
  _Bool flag;
  int c : 13;
};
struct large {
  int values[23];
  char name[9];
};
struct tiny {
  char a, b;
};
struct __attribute__((scalar_storage_order("big-endian"))) network {
  uint32_t value;
};
typedef int vector __attribute__((vector_size(16)));

static char pool[400];
struct large table[3] = {{{1, 2, 3}, "first"}};
struct bits flags[5];
struct tiny tinies[3] = {{1, 2}};
struct network packet;
volatile uint64_t ticks = 1ull << 40;
double complex waves[3] = {1 + 2 * I};
float complex ripple = 3 - I;
vector vectors[3] = {{1, 2, 3, 4}};
atomic_int shared = 5;
int expected, exponent;
va_list saved;
uint32_t hash;

static void mix(uint64_t value) { hash = (hash ^ value ^ value >> 32) * 16777619u; }

OPAQUE void write_loose(struct loose *p, int i) {
  *p = (struct loose){0};
  p->half = 0x1234 + i, p->word = 0x89ABCDEF - i, p->wide = 0x0102030405060708 * i;
  p->single = i * 0.5f, p->twice = i * 0.25;
  p->low = i, p->spread = -0x123456789ABCDEF * i, p->sign = -i;
}

OPAQUE void read_loose(const struct loose *p) {
  mix(p->half), mix(p->word), mix(p->wide), mix(p->single * 2), mix(p->twice * 4);
  mix(p->low), mix(p->spread), mix(p->sign);
}

// The core allows this, though C does not, and firmware relies on it.
OPAQUE uint32_t bump_unaligned(uint32_t *p) { return ++*p; }

OPAQUE struct large shifted(struct large copy, int by) {
  for (int i = 0; i < 23; i++) copy.values[i] += by + i;
  return copy;
}

OPAQUE struct tiny second(struct tiny *p) { return p[1]; }

OPAQUE int sum(int count, ...) {
  int total = 0;
  va_start(saved, count);
  while (count--) total += va_arg(saved, int);
  va_end(saved);
  return total;
}

// It only reads, yet it evicts.
__attribute__((noinline)) static int scan(int step) {
  int total = 0;
  for (int i = 0; i < 400; i += step) total += pool[i];
  return total;
}

static void report(const char *name) { printf("%s %08lx\n", name, (unsigned long)hash); }

int main(void) {
  for (int i = 0; i < 70; i++) {
    write_loose((struct loose *)(pool + i), i);
    read_loose((struct loose *)(pool + i));
    mix(bump_unaligned((uint32_t *)(pool + 200 + i)));
  }
  report("unaligned");

  for (int i = 0; i < 15; i++) {
    struct bits *p = &flags[i % 5];
    p->a += i, p->b ^= 100 * i, p->flag = !p->flag, p->c -= 300;
    mix(p->a), mix(p->b), mix(p->flag), mix(p->c), mix(ticks += i);
  }
  report("bit-fields");

  for (int i = 0; i < 6; i++) {
    table[(i + 1) % 3] = shifted(table[i % 3], i);
    table[i % 3] = table[(i + 2) % 3];
    tinies[(i + 1) % 3] = tinies[i % 3];
    tinies[i % 3].a += second(tinies).b;
    mix(table[1].values[i]), mix(table[2].name[i]), mix(tinies[1].a);
  }
  report("structures");

  for (int i = 0; i < 6; i++) {
    waves[(i + 1) % 3] = waves[i % 3] + ripple;
    vectors[(i + 1) % 3] = vectors[i % 3] + i;
    ripple += 1, packet.value += 0x01020304;
    mix((int)cimag(waves[1])), mix((int)creal(waves[2])), mix(vectors[2][i % 4]);
    mix(*(volatile char *)&packet);
  }
  report("wide types");

  mix(atomic_fetch_add(&shared, 3)), mix(atomic_exchange(&shared, 9));
  mix(atomic_compare_exchange_strong(&shared, &expected, 1)), mix(expected);
  mix(atomic_compare_exchange_strong(&shared, &expected, 1)), mix(shared);
  mix(frexp(ticks, &exponent) * 100), mix(exponent), mix(sum(3, 4, 5, 6));
  __asm("ldr r3, %1\n\tadds r3, #7\n\tstr r3, %0" : "=m"(exponent) : "m"(expected) : "r3", "cc");
  mix(exponent);
  report("built-ins");

  for (int i = 1; i < 40; i++) mix(table[0].values[i % 23] * scan(i) + table[0].values[i % 23]);
  report("pure calls");
}
