// SPDX-License-Identifier: GPL-2.0-or-later
// What system calls do to memory. Every file that the program opens is taken to lie there: in a
// page cache, or else in persistent memory, as under Linux's DAX.
#ifndef PMTRACE_KERNEL_H
#define PMTRACE_KERNEL_H

#include "pub_tool_basics.h"
#include "pub_tool_tooliface.h"

extern Bool has_page_cache;

void kernel_start(void);
// Whether a descriptor is a pipe, a socket or the like, and none of the recording's own streams.
Bool kernel_is_channel(Int descriptor);

// The kernel's copies from and to the program's buffers.
void kernel_reads(CorePart part, ThreadId thread, const HChar *what, Addr start, SizeT size);
void kernel_wrote(CorePart part, ThreadId thread, Addr start, SizeT size);

// Follows each call that has succeeded.
void kernel_called(UInt call, const UWord *arguments, UWord result);

#endif
