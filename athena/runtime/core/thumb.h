// Decodes the loads and stores of Thumb-2 (Armv7-M Architecture Reference Manual, A5 and A6.5).
#ifndef ATHENA_THUMB_H
#define ATHENA_THUMB_H

#include <stdbool.h>
#include <stdint.h>

enum { SP = 13, PC = 15 };

// What one instruction does. It moves its registers to or from consecutive addresses.
typedef struct {
  unsigned length;  // Of the instruction.
  uintptr_t address;
  unsigned width;  // Of each register's part: 1, 2 or 4 bytes.
  unsigned count;
  bool is_load;
  bool is_signed;
  // Which registers: those in the mask `list`, `first` and then `second`, or the floating-point
  // ones from `first` up.
  enum { LISTED, NAMED, FLOATING } kind;
  unsigned list;
  unsigned first;
  unsigned second;
  // The base register, and what to add to it afterwards.
  unsigned base;
  int32_t write_back;
} thumb_access;

// Gives false for an exclusive access, one that moves SP, and whatever is no load or store.
bool athena_decode(const uint16_t *code, const uint32_t registers[16], thumb_access *access);

#endif
