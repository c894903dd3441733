// The linker sends each call of a function in wrap.flags to its wrapper, even from inside the C
// library. A wrapper passes unprotected arguments on to the library's own, faster, function.
//
// The fault handler serves all other functions. Those in memory.c and string.c are wrapped only
// because a fault for each access is slow.
#ifndef ATHENA_WRAP_H
#define ATHENA_WRAP_H

#include "../abi.h"
#include "../arena.h"

// Declares `__real_NAME`, and begins the definition of the wrapper.
#define WRAP(result, name, ...)      \
  result __real_##name(__VA_ARGS__); \
  result __wrap_##name(__VA_ARGS__)

static inline unsigned char get(const void *bytes, size_t index) {
  return athena_load1((const char *)bytes + index);
}

static inline void put(void *bytes, size_t index, unsigned char value) {
  athena_store1((char *)bytes + index, value);
}

static inline bool either_protected(const void *a, const void *b) {
  return is_protected(a) || is_protected(b);
}

static inline size_t smaller(size_t a, size_t b) { return a < b ? a : b; }

#endif
