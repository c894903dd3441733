#include "access.h"

#include "athena.h"

#if MODE_IS(off)
#define copy_plain __builtin_memcpy
#define move_plain __builtin_memmove
#define fill_plain __builtin_memset
#else
void *copy_plain(void *, const void *, size_t) __asm("__real_memcpy");
void *move_plain(void *, const void *, size_t) __asm("__real_memmove");
void *fill_plain(void *, int, size_t) __asm("__real_memset");
#endif

// The most that is copied with interrupts masked. Newlib-nano copies a byte at a time.
#define LARGEST_PART 128

static size_t first_part(uintptr_t address, size_t size) {
  size_t room = BLOCK_SIZE - block_offset(address);
  if (room > LARGEST_PART) room = LARGEST_PART;
  return size < room ? size : room;
}

enum transfer { READ, WRITE, FILL };

// Between protected memory and an unprotected buffer. FILL takes `buffer` for its byte.
static inline void transfer(enum transfer kind, uintptr_t address, uintptr_t buffer, size_t size) {
  if (size > ARENA_START + PROTECTED_SIZE - address) {
    athena_board_halt("an access runs past the end of protected memory", address, 0);
  }
  uint32_t primask = mask_interrupts();
  for (size_t done = 0, part; done < size; done += part) {
    part = first_part(address + done, size - done);
    void *plaintext = (void *)map(address + done, kind != READ, primask);
    if (kind == READ) copy_plain((void *)(buffer + done), plaintext, part);
    if (kind == WRITE) copy_plain(plaintext, (void *)(buffer + done), part);
    if (kind == FILL) fill_plain(plaintext, buffer, part);
    unmap(address + done, kind != READ);
    admit_interrupts(primask);
  }
  restore_interrupts(primask);
}

static void read_protected(void *buffer, uintptr_t address, size_t size) {
  transfer(READ, address, (uintptr_t)buffer, size);
}

static void write_protected(uintptr_t address, const void *buffer, size_t size) {
  transfer(WRITE, address, (uintptr_t)buffer, size);
}

// Where the hint finds all `size` bytes, sets `*plaintext` to them.
static inline bool hit(uintptr_t address, size_t size, bool write, uintptr_t *plaintext) {
  if (!HAS_SMR) return false;
  athena_slot *slot = hinted_slot(address);
  uintptr_t offset = address - slot->base;
  if (offset > BLOCK_SIZE - size) return false;
  slot->referenced = true;
  if (write) slot->dirty = true;
  *plaintext = slot->plaintext + offset;
  return true;
}

#define ATHENA_DEFINE_ACCESS(size, type)                                              \
  __attribute__((noinline)) type athena_slow_load##size(const void *pointer) {        \
    uintptr_t address = (uintptr_t)pointer;                                           \
    type value;                                                                       \
    if (!needs_translation(pointer)) return peek##size(address);                      \
    if (within_block(address, size)) {                                                \
      uint32_t primask = mask_interrupts();                                           \
      value = peek##size(map(address, false, primask));                               \
      restore_interrupts(primask);                                                    \
    } else {                                                                          \
      read_protected(&value, address, size);                                          \
    }                                                                                 \
    return value;                                                                     \
  }                                                                                   \
  __attribute__((noinline)) void athena_slow_store##size(void *pointer, type value) { \
    uintptr_t address = (uintptr_t)pointer;                                           \
    if (!needs_translation(pointer)) {                                                \
      poke##size(address, value);                                                     \
      after_unprotected_store(pointer);                                               \
    } else if (within_block(address, size)) {                                         \
      uint32_t primask = mask_interrupts();                                           \
      poke##size(map(address, true, primask), value);                                 \
      unmap(address, true);                                                           \
      restore_interrupts(primask);                                                    \
    } else {                                                                          \
      write_protected(address, &value, size);                                         \
    }                                                                                 \
  }                                                                                   \
  type athena_load##size(const void *pointer) {                                       \
    uintptr_t address = (uintptr_t)pointer, plaintext;                                \
    if (MODE_IS(off) || is_on_chip(pointer)) return peek##size(address);              \
    uint32_t primask = mask_interrupts();                                             \
    if (hit(address, size, false, &plaintext)) {                                      \
      type value = peek##size(plaintext);                                             \
      restore_interrupts(primask);                                                    \
      return value;                                                                   \
    }                                                                                 \
    restore_interrupts(primask);                                                      \
    return athena_slow_load##size(pointer);                                           \
  }                                                                                   \
  void athena_store##size(void *pointer, type value) {                                \
    uintptr_t address = (uintptr_t)pointer, plaintext;                                \
    if (MODE_IS(off) || is_on_chip(pointer)) return poke##size(address, value);       \
    uint32_t primask = mask_interrupts();                                             \
    if (hit(address, size, true, &plaintext)) {                                       \
      poke##size(plaintext, value);                                                   \
      return restore_interrupts(primask);                                             \
    }                                                                                 \
    restore_interrupts(primask);                                                      \
    athena_slow_store##size(pointer, value);                                          \
  }
ATHENA_WIDTHS(ATHENA_DEFINE_ACCESS)

// Through the stack, because mapping one block may evict the other.
static __attribute__((noinline)) void copy_within(uintptr_t to, uintptr_t from, size_t size) {
  uint32_t buffer[LARGEST_PART / 4];
  bool backward = to - from < size;
  for (size_t done = 0, part; done < size; done += part) {
    part = size - done < sizeof buffer ? size - done : sizeof buffer;
    size_t at = backward ? size - done - part : done;
    read_protected(buffer, from + at, part);
    write_protected(to + at, buffer, part);
  }
}

void athena_copy(void *destination, const void *source, size_t size) {
  uintptr_t to = (uintptr_t)destination, from = (uintptr_t)source;
  if (needs_translation(destination) && needs_translation(source)) {
    copy_within(to, from, size);
  } else if (needs_translation(destination)) {
    write_protected(to, source, size);
  } else if (needs_translation(source)) {
    read_protected(destination, from, size);
  } else if (to - from < size || from - to < size) {
    move_plain(destination, source, size);
  } else {
    copy_plain(destination, source, size);
  }
  after_unprotected_store(destination);
}

void athena_fill(void *destination, int byte, size_t size) {
  if (needs_translation(destination)) return transfer(FILL, (uintptr_t)destination, byte, size);
  fill_plain(destination, byte, size);
  after_unprotected_store(destination);
}

// Nothing else runs during a loan, so there is only one.
static uint32_t primask_before_loan;

void *athena_borrow(void *pointer, size_t size, bool write) {
  uintptr_t address = (uintptr_t)pointer;
  if (!needs_translation(pointer) || size > BLOCK_SIZE - block_offset(address)) return pointer;
  uint32_t primask = mask_interrupts();
  void *plaintext = (void *)map(address, write, primask);
  primask_before_loan = primask;
  return plaintext;
}

void athena_return(void *pointer, const void *borrowed, bool write) {
  if (borrowed != pointer) {
    unmap((uintptr_t)pointer, write);
    restore_interrupts(primask_before_loan);
  } else if (write) {
    after_unprotected_store(pointer);
  }
}
