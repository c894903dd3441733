// Semihosting: the calls by which a program under QEMU reaches its host.
#ifndef BOARD_HOST_H
#define BOARD_HOST_H

#include <stdint.h>
#include <string.h>

enum host_call {
  HOST_OPEN = 0x01,
  HOST_CLOSE = 0x02,
  HOST_WRITE = 0x05,
  HOST_READ = 0x06,
  HOST_COMMAND_LINE = 0x15,
  HOST_EXIT = 0x20,
};
// Opening ":tt" to append gives standard error.
enum host_mode { HOST_READING = 1, HOST_WRITING = 5, HOST_APPENDING = 8 };

static inline int host_call(enum host_call call, uintptr_t a, uintptr_t b, uintptr_t c) {
  uintptr_t arguments[] = {a, b, c};
  register uintptr_t result __asm("r0") = call;
  register uintptr_t *block __asm("r1") = arguments;
  __asm volatile("bkpt 0xAB" : "+r"(result) : "r"(block) : "memory");
  return result;
}

static inline int host_open(const char *path, enum host_mode mode) {
  return host_call(HOST_OPEN, (uintptr_t)path, mode, strlen(path));
}

static inline void host_print(int file, const char *text) {
  host_call(HOST_WRITE, file, (uintptr_t)text, strlen(text));
}

static inline void host_print_hex(int file, uint64_t value) {
  char text[19] = {0}, *start = text + sizeof text - 1;
  do *--start = "0123456789abcdef"[value % 16];
  while (value /= 16);
  *--start = 'x';
  *--start = '0';
  host_print(file, start);
}

#endif
