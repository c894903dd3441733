// The parts of stdio that touch a caller's buffer directly. The rest, such as printf's %s, puts and
// fwrite, reach it only through functions that are wrapped already.
#define _GNU_SOURCE
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "wrap.h"

WRAP(int, vsnprintf, char *to, size_t size, const char *format, va_list arguments) {
  if (!is_protected(to)) return __real_vsnprintf(to, size, format, arguments);
  char buffer[128];
  size_t length = sizeof buffer;
  char *text = vasnprintf(buffer, &length, format, arguments);
  if (!text) return -1;
  if (size) {
    athena_copy(to, text, smaller(length, size - 1));
    put(to, smaller(length, size - 1), 0);
  }
  if (text != buffer) free(text);
  return length;
}

WRAP(int, vsprintf, char *to, const char *format, va_list arguments) {
  return vsnprintf(to, INT_MAX, format, arguments);
}

WRAP(int, snprintf, char *to, size_t size, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  int length = vsnprintf(to, size, format, arguments);
  va_end(arguments);
  return length;
}

WRAP(int, sprintf, char *to, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  int length = vsnprintf(to, INT_MAX, format, arguments);
  va_end(arguments);
  return length;
}

WRAP(char *, fgets, char *to, int size, FILE *file) {
  if (!is_protected(to) || size < 2) return __real_fgets(to, size, file);
  int length = 0;
  for (int byte = 0; length < size - 1 && byte != '\n' && (byte = getc(file)) != EOF;) {
    put(to, length++, byte);
  }
  if (length) put(to, length, 0);
  return length ? to : NULL;
}
