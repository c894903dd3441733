// SPDX-License-Identifier: GPL-2.0-or-later
#ifndef PMTRACE_INSTRUMENT_H
#define PMTRACE_INSTRUMENT_H

#include "pub_tool_basics.h"
#include "pub_tool_tooliface.h"

// `on_request` gets the arguments of each client request, which Valgrind itself then never sees.
IRSB *instrument_block(const IRSB *in, Int state_size, void (*on_request)(const UWord *arguments));

#endif
