// SPDX-License-Identifier: GPL-2.0-or-later
#ifndef PMTRACE_DECODE_H
#define PMTRACE_DECODE_H

#include "log.h"

enum { NO_REGISTER = -1 };

// What VEX does not tell a tool about an instruction.
typedef struct {
  // A flush, a fence, a prefetch, RECORD_STREAM_BYTES for a non-temporal store, or RECORD_COMPUTE.
  Record kind;
  // Whether it has a LOCK prefix or is an XCHG. If it then writes to memory, it is a fence too.
  Bool locks;
  // Whether it is PAUSE, which a thread spins on.
  Bool pauses;
  // Not 0 if pmtrace must step over it, in place of VEX.
  UInt length;
  // The operand of a flush or a prefetch is segment + base + (index << scale) + displacement.
  Int base, index;
  UInt scale;
  Long displacement;
  UChar segment_prefix;
  Bool address_32;
} Decoded;

Decoded decode(Addr address);

#endif
