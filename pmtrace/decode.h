// SPDX-License-Identifier: GPL-2.0-or-later
#ifndef PMTRACE_DECODE_H
#define PMTRACE_DECODE_H

#include "log.h"

enum { NO_REGISTER = -1 };

// What VEX does not tell a tool about an instruction.
typedef struct {
  // A flush, a fence, RECORD_STREAM_PART for a non-temporal store, or else RECORD_COMPUTE.
  Record kind;
  // The rest is for a flush, whose operand is segment + base + (index << scale) + displacement.
  UInt length;
  Int base, index;
  UInt scale;
  Long displacement;
  UChar segment_prefix;
  Bool address_32;
} Decoded;

Decoded decode(Addr address);

#endif
