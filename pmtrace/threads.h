// SPDX-License-Identifier: GPL-2.0-or-later
// Gives each thread of each process a stream, and knows which of this process's is running.
#ifndef PMTRACE_THREADS_H
#define PMTRACE_THREADS_H

#include "log.h"
#include "shared.h"

// The instructions by which a thread may lead the others: usually, while they keep close, and as it
// then synchronises. The last is less than a line takes between cores, and lets spinners get on.
enum { LOOSE_LEAD = 20000, CLOSE_LEAD = 1000, SYNCHRONISING_LEAD = 64 };

// The functions whose return a thread can look out for.
typedef enum { SKIPPED_FUNCTION, POOL_FUNCTION, WATCHED_FUNCTIONS } Watched;

typedef struct {
  UInt number;
  volatile Stream *stream;
  Log *log;
  // Its clock, less its instructions.
  ULong waited;
  // Its last system call.
  UInt call;
  // What the kernel clears when it ends, for the thread that joins it.
  Addr exit_flag;
  // The stack pointer at the start of each watched function that it is in, or 0.
  Addr frames[WATCHED_FUNCTIONS];
} Thread;

extern Thread *running;
// Whether every other thread has ended, and the running one has waited for that.
extern Bool is_alone;
// The instructions at which the running thread must ask whether it may go on: in any block of code,
// and in one that synchronises.
extern ULong turn_ends[2];

// The process's first thread. After exec, it goes on with the stream that it had.
void threads_start(ThreadId first);
// A thread that follows all that the running one has done.
Thread *threads_create(void);
void threads_bind(ThreadId id, Thread *thread);
// Makes a thread the running one. Gives False if there is none with this id.
Bool threads_switch(ThreadId id);
void threads_end(ThreadId id);
void threads_end_all(void);

// For the thread that fork is to start. It goes to the child, or else has ended.
void threads_adopt(ThreadId id, Thread *child);
void threads_let_go(Thread *child, Bool exists);
void threads_before_exec(void);

// Tells the other threads where the running one is, and gives that.
Moment threads_publish(ULong ahead);
// Makes the running thread wait for a moment of another's, unless it has. Tells whether it did.
Bool threads_await(Moment moment, ULong ahead);
void threads_keep_close(void);
void threads_end_turn(void);

#endif
