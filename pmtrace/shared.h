// SPDX-License-Identifier: GPL-2.0-or-later
// What all the processes of a recording share, in a file that each of them maps.
#ifndef PMTRACE_SHARED_H
#define PMTRACE_SHARED_H

#include "pub_tool_basics.h"

enum { STREAM_BITS = 6, STREAMS = 1 << STREAM_BITS, STANDARD_STREAMS = 3 };
enum { REMEMBERED_WRITES = 1 << 17, REMEMBERED_PAGES = 1 << 16, REMEMBERED_LINES = 1 << 16 };

typedef enum {
  FREE,
  RUNNING,
  CALLING,
  FORKING,
  STUCK,  // it has stood still for so long that nobody waits for it
} Presence;

// An instruction that another thread may have to wait for.
typedef struct {
  // Its position above its stream's number, so that no process sees one without the other.
  ULong point;
  ULong clock;
} Moment;

// One thread after another. Each stream has a log, and becomes a core.
typedef struct {
  _Alignas(64) Presence presence;
  Int process, task;
  // Whether it is the thread that called exec last in its process.
  Bool execs;
  // Its instructions, and those plus the time for which it has waited for other threads.
  ULong position, clock;
  // Its last system call that could tell another thread something.
  Moment sent;
  // Its last system call of any kind, and `calls` when that started or ended.
  Moment called;
  ULong called_at;
  // It is taken to be asleep while `calls` has this value.
  ULong asleep_at;
  // For each stream, the furthest position that it has waited for.
  ULong awaited[STREAMS];
} Stream;

typedef struct {
  ULong key;
  Moment moment;
  ULong size;
} Write;

typedef struct {
  // The line's key, and below it who wrote first and whether another thread has used it since.
  ULong writer;
  // A bit for each byte at which a write starts that has not been overwritten.
  ULong starts;
} Line;

typedef struct {
  Stream streams[STREAMS];
  UInt streams_used;
  // The device and the inode of each that the first process was given.
  ULong standard_streams[STANDARD_STREAMS][2];
  // Counts that give each page, each mapping and each mark a number of its own.
  ULong numbers;
  // The starts and the ends of system calls, each of which may have woken a thread.
  ULong calls;
  // Threads keep close to each other until this clock.
  ULong close_until;
  // Hash tables that forget. The last writes to some addresses, a plain one beside an atomic one,
  // the latest write to some pages that those have lost, and what has written to some lines.
  Write writes[REMEMBERED_WRITES][2];
  Write lost_writes[REMEMBERED_PAGES];
  Line lines[REMEMBERED_LINES];
} Shared;

extern volatile Shared *shared;

void shared_start(const HChar *folder);
// Opens or creates a file of the recording. Both end the process if that cannot be written.
Int shared_open(const HChar *path, Int mode);
void shared_fail(const HChar *path);
// From 1.
ULong shared_next_number(void);

#endif
