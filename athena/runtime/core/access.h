// Loads and stores for any address, in every mode.
#ifndef ATHENA_ACCESS_H
#define ATHENA_ACCESS_H

#include "../abi.h"
#include "cpu.h"
#include "mapping.h"

// As `athena_load` and `athena_store`, with no short cut for a hit.
#define ATHENA_DECLARE_SLOW(size, type)             \
  type athena_slow_load##size(const void *pointer); \
  void athena_slow_store##size(void *pointer, type value);
ATHENA_WIDTHS(ATHENA_DECLARE_SLOW)

static inline bool needs_translation(const void *pointer) {
  return !MODE_IS(off) && is_protected(pointer);
}

static inline void after_unprotected_store(const void *pointer) {
  if (!MODE_IS(off) && is_system(pointer)) athena_check_guard();
}

static inline bool within_block(uintptr_t address, size_t size) {
  return block_offset(address) <= BLOCK_SIZE - size;
}

// `peek` and `poke` are one access of the program's own width, which a peripheral may need.
// The core itself allows all but 64-bit accesses to be unaligned.
#define ATHENA_DEFINE_PEEK_POKE(size, type)                                 \
  typedef type __attribute__((may_alias)) aligned##size;                    \
  typedef type __attribute__((may_alias, aligned(1))) unaligned##size;      \
  static inline type peek##size(uintptr_t address) {                        \
    if (size == 8 && address % 4) return *(const unaligned##size *)address; \
    return *(const volatile aligned##size *)address;                        \
  }                                                                         \
  static inline void poke##size(uintptr_t address, type value) {            \
    if (size == 8 && address % 4) {                                         \
      *(unaligned##size *)address = value;                                  \
    } else {                                                                \
      *(volatile aligned##size *)address = value;                           \
    }                                                                       \
  }
ATHENA_WIDTHS(ATHENA_DEFINE_PEEK_POKE)

#endif
