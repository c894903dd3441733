// SPDX-License-Identifier: GPL-2.0-or-later
#ifndef PMTRACE_LOG_H
#define PMTRACE_LOG_H

#include "pages.h"

// A trace's events have the same numbers.
typedef enum {
  RECORD_COMPUTE,
  RECORD_LOAD,
  RECORD_STORE,
  RECORD_STREAM_LINE = 4,  // non-temporal stores to all of a line
  RECORD_CLWB,
  RECORD_CLFLUSHOPT,
  RECORD_CLFLUSH,
  RECORD_FENCE,
  RECORD_ROI_BEGIN,
  RECORD_ROI_END,
  RECORD_STREAM_BYTES,  // and to the bytes that the next word names
  RECORD_DEPENDENCE,    // its gap is the distance from the next access back to its address's source
  RECORD_END = 15,      // has an Ending in place of a line
} Record;

typedef enum { ENDING_EXIT, ENDING_THREAD, ENDING_EXEC, ENDING_ASYNCHRONOUS_IO } Ending;

// Counted when a block of code is left. Each call below adds those that `ahead` of it have run.
extern ULong instructions;

// Only the process that creates the file writes to it. The others keep no records.
void log_start(const HChar *path);
void log_abandon(void);
Bool log_is_kept(void);
// Whether a process that keeps no records has flushed, streamed or written to a shared file.
Bool log_has_lost_writes(void);

void log_restart(void);
void log_finish(Ending how);
void log_mappings_changed(void);

// For the instrumented code, by address.
void log_access(UWord kind, Addr address, UWord size, UWord ahead, UWord source);
void log_stream(Addr address, UWord size, UWord ahead);
void log_flush(UWord kind, Addr address);
void log_event(UWord kind, UWord ahead);

// For the kernel, which reaches a file whether or not it is mapped. Each line is one instruction.
void log_file_read(File file, ULong offset, ULong size);
void log_file_write(File file, ULong offset, ULong size);
void log_page_flush(const Page *page);
void log_sync(void);

#endif
