// The mem* functions that programs spend most time in.
#include <string.h>

#include "wrap.h"

WRAP(void *, memcpy, void *to, const void *from, size_t size) {
  if (!either_protected(to, from) && !is_system(to)) return __real_memcpy(to, from, size);
  athena_copy(to, from, size);
  return to;
}

WRAP(void *, memmove, void *to, const void *from, size_t size) {
  athena_copy(to, from, size);
  return to;
}

WRAP(void *, memset, void *to, int byte, size_t size) {
  if (!is_protected(to) && !is_system(to)) return __real_memset(to, byte, size);
  athena_fill(to, byte, size);
  return to;
}

WRAP(int, memcmp, const void *a, const void *b, size_t size) {
  if (!either_protected(a, b)) return __real_memcmp(a, b, size);
  uint32_t left[16], right[16];
  for (size_t done = 0; done < size; done += sizeof left) {
    size_t part = smaller(size - done, sizeof left);
    athena_copy(left, (const char *)a + done, part);
    athena_copy(right, (const char *)b + done, part);
    int order = __real_memcmp(left, right, part);
    if (order) return order;
  }
  return 0;
}

WRAP(void *, memchr, const void *bytes, int byte, size_t size) {
  if (!is_protected(bytes)) return __real_memchr(bytes, byte, size);
  for (size_t i = 0; i < size; i++) {
    if (get(bytes, i) == (unsigned char)byte) return (char *)bytes + i;
  }
  return NULL;
}
