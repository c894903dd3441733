// The str* functions that programs spend most time in.
#include <string.h>

#include "wrap.h"

static int compare(const char *a, const char *b, size_t limit) {
  for (size_t i = 0; i < limit; i++) {
    int left = get(a, i), order = left - get(b, i);
    if (order || !left) return order;
  }
  return 0;
}

WRAP(size_t, strlen, const char *text) {
  if (!is_protected(text)) return __real_strlen(text);
  size_t length = 0;
  while (get(text, length)) length++;
  return length;
}

WRAP(int, strcmp, const char *a, const char *b) {
  return either_protected(a, b) ? compare(a, b, SIZE_MAX) : __real_strcmp(a, b);
}

WRAP(int, strncmp, const char *a, const char *b, size_t limit) {
  return either_protected(a, b) ? compare(a, b, limit) : __real_strncmp(a, b, limit);
}

WRAP(char *, strcpy, char *to, const char *from) {
  return either_protected(to, from) ? memcpy(to, from, strlen(from) + 1) : __real_strcpy(to, from);
}

WRAP(char *, strchr, const char *text, int byte) {
  if (!is_protected(text)) return __real_strchr(text, byte);
  for (;; text++) {
    unsigned char found = get(text, 0);
    if (found == (unsigned char)byte) return (char *)text;
    if (!found) return NULL;
  }
}
