// SPDX-License-Identifier: GPL-2.0-or-later
// Writes the records of the thread that is running.
#ifndef PMTRACE_LOG_H
#define PMTRACE_LOG_H

#include "pub_tool_basics.h"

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
  RECORD_STREAM_BYTES = 11,  // and to the bytes that the next word names
  RECORD_DEPENDENCE,  // its gap is the distance from the next access back to its address's source
  RECORD_PREFETCH,
  RECORD_OVERWRITE,  // a store to all of a line
  RECORD_NOTE,       // has a Note and a count of words in place of a line, and then those words
} Record;

// README.md gives the words of each.
typedef enum {
  NOTE_END,
  NOTE_ALIVE,
  NOTE_ASYNCHRONOUS_IO,
  NOTE_TOO_MANY_THREADS,
  NOTE_WAIT,
  NOTE_PAGE,
  NOTE_MARK,
  NOTE_POOL_BEGIN,
  NOTE_POOL_END,
} Note;

typedef struct Log Log;

// Counted when a block of code is left. Each call below adds those that `ahead` of it have run.
extern ULong instructions;

void log_start(const HChar *folder);
// Goes on with a stream that has so many instructions.
Log *log_open(UInt stream, ULong position);
// Puts `instructions` aside, and takes up those of another log, if there is one.
void log_switch(Log *log);
// Adds a note, which tells whether the thread has ended if the log stops there.
void log_write_out(Note last);
// Drops what has not been written out.
void log_free(Log *log);

void log_record(Record kind, ULong line, ULong ahead);
void log_dependence(ULong distance);
// Non-temporal stores to one line, with no record between them, become one record. Tells whether
// this is the first.
Bool log_stream(ULong line, ULong bytes, ULong ahead);
void log_note(Note note, ULong ahead, const ULong *words, UInt count);
// For a note whose place does not matter.
void log_aside(Note note, const ULong *words, UInt count);
// Ends the process.
void log_refusal(Note why);

#endif
