// The off-chip heap: the protected memory above the variables. Chunks have boundary tags, and free
// ones are listed by the logarithm of their size. The tags are encrypted like any other data.
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "athena.h"
#include "wrap.h"

typedef uintptr_t chunk;

// Offsets in a chunk. The links of a free chunk are where a used one's data begins.
enum field { PREVIOUS_SIZE = 0, SIZE = 4, NEXT_FREE = 8, PREVIOUS_FREE = 12 };
enum { HEADER = 8, SMALLEST = 16, USED = 1, SEARCH_LIMIT = 8 };

static chunk free_lists[32];
static chunk top;  // All from here up is unused, and the chunk below it is never free.
static size_t size_below_top;

static uint32_t read_field(chunk at, enum field field) { return athena_load4((char *)at + field); }
static void write_field(chunk at, enum field field, uint32_t value) {
  athena_store4((char *)at + field, value);
}

static size_t size_of(chunk at) { return read_field(at, SIZE) & ~USED; }
static bool is_free(chunk at) { return !(read_field(at, SIZE) & USED); }
static chunk *list_for(size_t size) { return &free_lists[31 - __builtin_clz(size)]; }
static size_t room_at_top(void) {
  return is_protected((void *)top) ? ARENA_START + PROTECTED_SIZE - top : 0;
}

static size_t chunk_size(size_t size) { return size < 8 ? SMALLEST : (size + HEADER + 7) & ~7u; }

static void set_size(chunk at, size_t size, uint32_t used) {
  write_field(at, SIZE, size | used);
  if (at + size == top) {
    size_below_top = size;
  } else {
    write_field(at + size, PREVIOUS_SIZE, size);
  }
}

static void unlist(chunk at) {
  chunk next = read_field(at, NEXT_FREE), previous = read_field(at, PREVIOUS_FREE);
  if (next) write_field(next, PREVIOUS_FREE, previous);
  if (previous) {
    write_field(previous, NEXT_FREE, next);
  } else {
    *list_for(size_of(at)) = next;
  }
}

static void release(chunk at) {
  size_t size = size_of(at), below = read_field(at, PREVIOUS_SIZE);
  write_field(at, SIZE, size);
  if (below && is_free(at - below)) {
    at -= below;
    size += below;
    unlist(at);
  }
  if (at + size == top) {
    top = at;
    size_below_top = read_field(at, PREVIOUS_SIZE);
    return;
  }
  if (is_free(at + size)) {
    unlist(at + size);
    size += size_of(at + size);
  }
  set_size(at, size, 0);
  chunk *list = list_for(size);
  write_field(at, NEXT_FREE, *list);
  write_field(at, PREVIOUS_FREE, 0);
  if (*list) write_field(*list, PREVIOUS_FREE, at);
  *list = at;
}

// Makes two used chunks of one, and gives the second.
static chunk split(chunk at, size_t first_size) {
  size_t whole = size_of(at);
  set_size(at, first_size, USED);
  set_size(at + first_size, whole - first_size, USED);
  return at + first_size;
}

static void *trim(chunk at, size_t size) {
  if (size_of(at) - size >= SMALLEST) release(split(at, size));
  return (char *)at + HEADER;
}

// Any chunk in a higher list fits, so only the first list is ever walked.
static chunk find_free(size_t size, unsigned limit) {
  for (chunk *list = list_for(size); list != free_lists + 32; list++) {
    chunk at = *list;
    for (unsigned tried = 0; at && tried < limit; tried++, at = read_field(at, NEXT_FREE)) {
      if (size_of(at) >= size) return at;
    }
  }
  return 0;
}

static void *out_of_memory(void) {
  errno = ENOMEM;
  return NULL;
}

static chunk chunk_of(void *pointer) {
  chunk at = (chunk)pointer - HEADER;
  if (at % 8 || at < (chunk)__athena_bss_end || at >= top || is_free(at)) {
    athena_board_halt("free or realloc was given memory that is not allocated", at + HEADER, 0);
  }
  return at;
}

static void *allocate(size_t size) {
  if (size > PROTECTED_SIZE) return out_of_memory();
  if (!top) top = ((chunk)__athena_bss_end + 8) & ~7u;  // Within .athena.heap.
  size = chunk_size(size);
  bool can_grow = size <= room_at_top();
  chunk at = find_free(size, can_grow ? SEARCH_LIMIT : UINT32_MAX);
  if (at) {
    unlist(at);
    write_field(at, SIZE, size_of(at) | USED);
    return trim(at, size);
  }
  if (!can_grow) return out_of_memory();
  at = top;
  top += size;
  write_field(at, PREVIOUS_SIZE, size_below_top);
  set_size(at, size, USED);
  return (char *)at + HEADER;
}

static void *allocate_aligned(size_t alignment, size_t size) {
  if (alignment <= 8) return allocate(size);
  if (alignment & (alignment - 1) || alignment > PROTECTED_SIZE || size > PROTECTED_SIZE) {
    return out_of_memory();
  }
  uintptr_t start = (uintptr_t)allocate(size + alignment + 2 * SMALLEST);
  if (!start) return NULL;
  chunk at = split(start - HEADER, ((start + SMALLEST + alignment - 1) & -alignment) - start);
  release(start - HEADER);
  return trim(at, chunk_size(size));
}

static void *resize(void *pointer, size_t size) {
  if (size > PROTECTED_SIZE) return out_of_memory();
  chunk at = chunk_of(pointer);
  size_t old = size_of(at), wanted = chunk_size(size);
  if (wanted <= old) return trim(at, wanted);
  if (at + old == top && wanted - old <= room_at_top()) {
    top = at + wanted;
    set_size(at, wanted, USED);
    return pointer;
  }
  void *moved = allocate(size);
  if (moved) {
    athena_copy(moved, pointer, old - HEADER);
    release(at);
  }
  return moved;
}

// Tasks share this heap as they do the C library's: under the lock that an RTOS gives to newlib.
static void lock(void) { __malloc_lock(_REENT); }

static void *unlock(void *result) {
  __malloc_unlock(_REENT);
  return result;
}

void *athena_malloc(size_t size) {
  lock();
  return unlock(allocate(size));
}

void *athena_memalign(size_t alignment, size_t size) {
  lock();
  return unlock(allocate_aligned(alignment, size));
}

WRAP(void, free, void *pointer) {
  if (!is_protected(pointer)) return __real_free(pointer);
  lock();
  release(chunk_of(pointer));
  unlock(NULL);
}

WRAP(void *, realloc, void *pointer, size_t size) {
  if (!is_protected(pointer)) return __real_realloc(pointer, size);
  lock();
  return unlock(resize(pointer, size));
}

WRAP(size_t, malloc_usable_size, void *pointer) {
  if (!is_protected(pointer)) return __real_malloc_usable_size(pointer);
  return size_of(chunk_of(pointer)) - HEADER;
}
