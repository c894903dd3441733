// The str* functions of <string.h> and <strings.h>.
#define _GNU_SOURCE
#include <ctype.h>
#include <string.h>

#include "wrap.h"

static int compare(const char *a, const char *b, size_t limit, bool fold_case) {
  for (size_t i = 0; i < limit; i++) {
    int left = get(a, i), right = get(b, i);
    int order = fold_case ? tolower(left) - tolower(right) : left - right;
    if (order || !left) return order;
  }
  return 0;
}

static char *search(const char *text, const char *part, bool fold_case) {
  for (size_t length = strlen(part);; text++) {
    if (compare(text, part, length, fold_case) == 0) return (char *)text;
    if (!get(text, 0)) return NULL;
  }
}

// The length of the start of `text` whose bytes are all in `set`, or all outside it.
static size_t span(const char *text, const char *set, bool inside) {
  size_t length = 0;
  for (int byte; (byte = get(text, length)) && (strchr(set, byte) != NULL) == inside;) length++;
  return length;
}

WRAP(size_t, strnlen, const char *text, size_t limit) {
  if (!is_protected(text)) return __real_strnlen(text, limit);
  size_t length = 0;
  while (length < limit && get(text, length)) length++;
  return length;
}

WRAP(size_t, strlen, const char *text) {
  return is_protected(text) ? strnlen(text, PTRDIFF_MAX) : __real_strlen(text);
}

WRAP(int, strcmp, const char *a, const char *b) {
  return either_protected(a, b) ? compare(a, b, SIZE_MAX, false) : __real_strcmp(a, b);
}

WRAP(int, strncmp, const char *a, const char *b, size_t limit) {
  return either_protected(a, b) ? compare(a, b, limit, false) : __real_strncmp(a, b, limit);
}

WRAP(int, strcasecmp, const char *a, const char *b) {
  return either_protected(a, b) ? compare(a, b, SIZE_MAX, true) : __real_strcasecmp(a, b);
}

WRAP(int, strncasecmp, const char *a, const char *b, size_t limit) {
  return either_protected(a, b) ? compare(a, b, limit, true) : __real_strncasecmp(a, b, limit);
}

WRAP(char *, stpcpy, char *to, const char *from) {
  if (!either_protected(to, from)) return __real_stpcpy(to, from);
  return (char *)mempcpy(to, from, strlen(from) + 1) - 1;
}

WRAP(char *, strcpy, char *to, const char *from) {
  return either_protected(to, from) ? memcpy(to, from, strlen(from) + 1) : __real_strcpy(to, from);
}

WRAP(char *, stpncpy, char *to, const char *from, size_t size) {
  size_t length = strnlen(from, size);
  return memset(mempcpy(to, from, length), 0, size - length);
}

WRAP(char *, strncpy, char *to, const char *from, size_t size) {
  if (!either_protected(to, from)) return __real_strncpy(to, from, size);
  stpncpy(to, from, size);
  return to;
}

WRAP(size_t, strlcpy, char *to, const char *from, size_t size) {
  size_t length = strlen(from);
  if (size) put(mempcpy(to, from, smaller(length, size - 1)), 0, 0);
  return length;
}

// Newlib has only the C locale's collation.
WRAP(size_t, strxfrm, char *to, const char *from, size_t size) { return strlcpy(to, from, size); }

WRAP(char *, strcat, char *to, const char *from) {
  strcpy(to + strlen(to), from);
  return to;
}

WRAP(char *, strncat, char *to, const char *from, size_t limit) {
  put(mempcpy(to + strlen(to), from, strnlen(from, limit)), 0, 0);
  return to;
}

WRAP(size_t, strlcat, char *to, const char *from, size_t size) {
  size_t length = strnlen(to, size);
  return length + strlcpy(to + length, from, size - length);
}

WRAP(char *, strchr, const char *text, int byte) {
  if (!is_protected(text)) return __real_strchr(text, byte);
  for (;; text++) {
    unsigned char found = get(text, 0);
    if (found == (unsigned char)byte) return (char *)text;
    if (!found) return NULL;
  }
}

WRAP(char *, strrchr, const char *text, int byte) {
  return is_protected(text) ? memrchr(text, byte, strlen(text) + 1) : __real_strrchr(text, byte);
}

WRAP(char *, strstr, const char *text, const char *part) {
  return either_protected(text, part) ? search(text, part, false) : __real_strstr(text, part);
}

WRAP(char *, strcasestr, const char *text, const char *part) {
  return either_protected(text, part) ? search(text, part, true) : __real_strcasestr(text, part);
}

WRAP(size_t, strspn, const char *text, const char *set) {
  return either_protected(text, set) ? span(text, set, true) : __real_strspn(text, set);
}

WRAP(size_t, strcspn, const char *text, const char *set) {
  return either_protected(text, set) ? span(text, set, false) : __real_strcspn(text, set);
}

WRAP(char *, strpbrk, const char *text, const char *set) {
  text += strcspn(text, set);
  return get(text, 0) ? (char *)text : NULL;
}

// Like newlib's, and unlike BSD's, it gives no empty token at the end.
WRAP(char *, strsep, char **rest, const char *separators) {
  char *token = get_pointer(rest);
  if (!token || !get(token, 0)) {
    put_pointer(rest, NULL);
    return NULL;
  }
  char *end = strpbrk(token, separators);
  if (end) put(end++, 0, 0);
  put_pointer(rest, end);
  return token;
}

WRAP(char *, strtok_r, char *text, const char *separators, char **rest) {
  if (!text) text = get_pointer(rest);
  put_pointer(rest, text ? text + strspn(text, separators) : NULL);
  return strsep(rest, separators);
}

WRAP(char *, strtok, char *text, const char *separators) {
  static char *rest;
  return strtok_r(text, separators, &rest);
}
