// SPDX-License-Identifier: GPL-2.0-or-later
#ifndef PMTRACE_INSTRUMENT_H
#define PMTRACE_INSTRUMENT_H

#include "pub_tool_basics.h"
#include "pub_tool_tooliface.h"

void instrument_start(void);
// For a program that handles faults, and may go on from one.
void instrument_for_faults(void);
// Takes the program's client requests, which Valgrind itself then never sees.
IRSB *instrument_block(const IRSB *in, Addr start, Int state_size);

#endif
