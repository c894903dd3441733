// SPDX-License-Identifier: GPL-2.0-or-later
// Turns what the program and the kernel do to memory into records.
#ifndef PMTRACE_ACCESSES_H
#define PMTRACE_ACCESSES_H

#include "log.h"
#include "order.h"

// For the instrumented code, by address.
void access_memory(UWord use, Addr address, UWord size, UWord ahead, UWord source);
void access_prefetch(Addr address, UWord ahead, UWord source);
void access_stream(Addr address, UWord size, UWord ahead);
void access_flush(UWord kind, Addr address);
void access_fence(UWord ahead);

// For the kernel, which reaches a file whether or not it is mapped. Each line is one instruction.
void access_file_read(File file, ULong offset, ULong size);
void access_file_store(File file, ULong offset, ULong size);
void access_file_stream(File file, ULong offset, ULong size);
void access_page_flush(const Page *page);
void access_sync(void);

#endif
