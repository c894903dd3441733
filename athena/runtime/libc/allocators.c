// The allocators that are built on heap.c. plugin/unit.h sends instrumented code to them.
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "wrap.h"

#define PAGE_SIZE 4096u  // Newlib's.

// No heap has room for the largest size.
static size_t product(size_t count, size_t size) {
  return __builtin_mul_overflow(count, size, &size) ? SIZE_MAX : size;
}

void *athena_calloc(size_t count, size_t size) {
  void *pointer = athena_malloc(product(count, size));
  return pointer ? memset(pointer, 0, count * size) : NULL;
}

void *athena_realloc(void *pointer, size_t size) {
  return pointer ? realloc(pointer, size) : athena_malloc(size);
}

void *athena_reallocarray(void *pointer, size_t count, size_t size) {
  return athena_realloc(pointer, product(count, size));
}

void *athena_reallocf(void *pointer, size_t size) {
  void *moved = athena_realloc(pointer, size);
  if (!moved && size) free(pointer);
  return moved;
}

void *athena_aligned_alloc(size_t alignment, size_t size) {
  return athena_memalign(alignment, size);
}

int athena_posix_memalign(void **result, size_t alignment, size_t size) {
  if (alignment < sizeof(void *) || alignment & (alignment - 1)) return EINVAL;
  void *pointer = athena_memalign(alignment, size);
  if (!pointer) return ENOMEM;
  athena_store4(result, (uintptr_t)pointer);
  return 0;
}

void *athena_valloc(size_t size) { return athena_memalign(PAGE_SIZE, size); }

void *athena_pvalloc(size_t size) {
  return athena_valloc(product(size / PAGE_SIZE + (size % PAGE_SIZE != 0), PAGE_SIZE));
}

char *athena_strndup(const char *text, size_t limit) {
  size_t length = strnlen(text, limit);
  char *copy = athena_malloc(length + 1);
  if (copy) put(memcpy(copy, text, length), length, 0);
  return copy;
}

char *athena_strdup(const char *text) { return athena_strndup(text, PTRDIFF_MAX); }

wchar_t *athena_wcsdup(const wchar_t *text) {
  size_t length = 0;
  while (athena_load4(text + length)) length++;
  size_t size = (length + 1) * sizeof *text;
  wchar_t *copy = athena_malloc(size);
  return copy ? memcpy(copy, text, size) : NULL;
}
