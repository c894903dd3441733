// SPDX-License-Identifier: GPL-2.0-or-later
#include "threads.h"

#include "filter.h"
#include "pub_tool_libcproc.h"
#include "pub_tool_mallocfree.h"
#include "pub_tool_threadstate.h"

// For how many instructions threads keep close after one has used what another had just written.
enum { CLOSE_INSTRUCTIONS = 1000000 };

Thread *running;
Bool is_alone;
ULong turn_ends[2];

// By Valgrind's id.
static Thread **threads;

static void run(Thread *thread) {
  if (thread == running) return;
  if (running) threads_publish(0);
  log_switch(thread ? thread->log : NULL);
  running = thread;
  is_alone = False;
  filter_reset();
  threads_end_turn();
}

static Thread *open_thread(UInt number) {
  Thread *thread = VG_(malloc)("pmtrace.thread", sizeof *thread);
  volatile Stream *stream = &shared->streams[number];
  Log *log = log_open(number, stream->position);
  *thread = (Thread){number, stream, log, .waited = stream->clock - stream->position};
  stream->process = VG_(getpid)();
  for (UInt used; (used = shared->streams_used) <= number;) {
    __sync_bool_compare_and_swap(&shared->streams_used, used, number + 1);
  }
  return thread;
}

static void free_thread(Thread *thread) {
  log_free(thread->log);
  if (thread == running) running = NULL;
  VG_(free)(thread);
}

static void end(Thread *thread) {
  Thread *other = thread == running ? NULL : running;
  run(thread);
  log_write_out(NOTE_END);
  thread->stream->sent = threads_publish(0);
  thread->stream->presence = FREE;
  __sync_add_and_fetch(&shared->calls, 1);
  free_thread(thread);
  run(other);
}

// A thread must wait for the one that had its stream, so it prefers one whose end has been awaited.
static UInt claim_stream(void) {
  for (UInt attempt = 0; attempt < 2 * STREAMS; attempt++) {
    UInt number = attempt % STREAMS;
    volatile Stream *stream = &shared->streams[number];
    Bool suits = attempt >= STREAMS || running->stream->awaited[number] >= stream->position;
    if (suits && __sync_bool_compare_and_swap(&stream->presence, FREE, RUNNING)) return number;
  }
  log_refusal(NOTE_TOO_MANY_THREADS);
  return 0;
}

void threads_start(ThreadId first) {
  threads = VG_(calloc)("pmtrace.threads", VG_N_THREADS, sizeof *threads);
  if (!shared->streams_used) threads_bind(first, open_thread(0));
  for (UInt number = 0; number < shared->streams_used; number++) {
    volatile Stream *stream = &shared->streams[number];
    if (stream->presence == FREE || stream->process != VG_(getpid)()) continue;
    stream->execs ? threads_bind(first, open_thread(number)) : end(open_thread(number));
  }
  threads_switch(first);
  running->stream->presence = RUNNING;
}

Thread *threads_create(void) {
  Thread *parent = running, *child = open_thread(claim_stream());
  Moment birth = threads_publish(0);
  for (UInt n = 0; n < STREAMS; n++) child->stream->awaited[n] = parent->stream->awaited[n];
  run(child);
  instructions++;
  threads_await(birth, 0);
  log_write_out(NOTE_ALIVE);
  run(parent);
  return child;
}

void threads_bind(ThreadId id, Thread *thread) { threads[id] = thread; }

Bool threads_switch(ThreadId id) {
  if (threads[id]) run(threads[id]);
  return threads[id] != NULL;
}

void threads_end(ThreadId id) {
  if (threads[id]) end(threads[id]);
  threads[id] = NULL;
}

void threads_end_all(void) {
  for (ThreadId id = 0; id < VG_N_THREADS; id++) threads_end(id);
}

void threads_adopt(ThreadId own, Thread *child) {
  for (ThreadId id = 0; id < VG_N_THREADS; id++) {
    if (threads[id]) free_thread(threads[id]);
    threads[id] = NULL;
  }
  child->stream->process = VG_(getpid)();
  threads_bind(own, child);
  run(child);
}

void threads_let_go(Thread *child, Bool exists) { exists ? free_thread(child) : end(child); }

// Exec may fail, so the other threads keep their streams until the new program starts.
void threads_before_exec(void) {
  Thread *own = running;
  for (ThreadId id = 0; id < VG_N_THREADS; id++) {
    if (!threads_switch(id)) continue;
    log_write_out(NOTE_ALIVE);
    running->stream->execs = running == own;
  }
  run(own);
  threads_publish(0);
}

Moment threads_publish(ULong ahead) {
  ULong position = instructions + ahead;
  Moment now = {position << STREAM_BITS | running->number, position + running->waited};
  running->stream->position = position;
  running->stream->clock = now.clock;
  return now;
}

Bool threads_await(Moment moment, ULong ahead) {
  UInt other = moment.point % STREAMS;
  ULong position = moment.point >> STREAM_BITS;
  if (other == running->number || position <= running->stream->awaited[other]) return False;
  running->stream->awaited[other] = position;
  log_note(NOTE_WAIT, ahead, &moment.point, 1);
  ULong clock = instructions + ahead + running->waited;
  if (moment.clock > clock) running->waited += moment.clock - clock;
  if (moment.clock + LOOSE_LEAD >= clock) threads_keep_close();
  return True;
}

void threads_keep_close(void) {
  shared->close_until = instructions + running->waited + CLOSE_INSTRUCTIONS;
  threads_end_turn();
}

void threads_end_turn(void) { turn_ends[False] = turn_ends[True] = 0; }
