// SPDX-License-Identifier: GPL-2.0-or-later
#ifndef PMTRACE_LOG_H
#define PMTRACE_LOG_H

#include "filter.h"

typedef enum {
  RECORD_COMPUTE,
  RECORD_LOAD,
  RECORD_STORE,
  RECORD_STREAM_PART,  // non-temporal stores to part of a line
  RECORD_STREAM_LINE,  // and to all of it
  RECORD_CLWB,
  RECORD_CLFLUSHOPT,
  RECORD_CLFLUSH,
  RECORD_FENCE,
  RECORD_ROI_BEGIN,
  RECORD_ROI_END,
  // The last record says how the program ended.
  RECORD_EXIT,
  RECORD_THREAD,
} Record;

// Counted when a block of code is left. Each call below adds those that `ahead` of it have run.
extern ULong instructions;

void log_start(const HChar *path);
void log_restart(void);
void log_abandon(void);
void log_finish(Record how);
void log_forget_lines(void);

void log_access(UWord kind, Addr address, UWord size, UWord ahead);
void log_stream(UWord kind, Addr address, UWord size, UWord ahead);
void log_flush(UWord kind, Addr address);
void log_event(UWord kind, UWord ahead);

#endif
