// SPDX-License-Identifier: GPL-2.0-or-later
#include "pacing.h"

#include "pub_tool_libcbase.h"
#include "pub_tool_libcfile.h"
#include "pub_tool_libcprint.h"
#include "pub_tool_libcproc.h"
#include "pub_tool_vki.h"
#include "pub_tool_vkiscnums.h"

// A process that was stopped or killed never moves again.
enum { PATIENCE_MILLISECONDS = 2000 };

static const ULong NEVER = ~0ULL;

// What a thread last saw of the one that it waits for.
typedef struct {
  volatile Stream *laggard;
  ULong clock, calls;
  UInt since;
  Bool was_asleep;
} Sighting;

static Sighting sightings[STREAMS];

static Bool is_awake(volatile Stream *stream) {
  Presence presence = stream->presence;
  if (presence == CALLING || presence == FORKING) return stream->asleep_at != shared->calls;
  return presence == RUNNING;
}

// Of the other threads that are awake, the one with the earliest clock. Also sets `is_alone`.
static volatile Stream *find_laggard(void) {
  volatile Stream *laggard = NULL;
  is_alone = True;
  for (UInt n = 0; n < shared->streams_used; n++) {
    volatile Stream *stream = &shared->streams[n];
    if (n == running->number) continue;
    is_alone &= stream->presence == FREE && running->stream->awaited[n] >= stream->position;
    if (is_awake(stream) && (!laggard || stream->clock < laggard->clock)) laggard = stream;
  }
  return laggard;
}

// Linux shows a wait for the disk as it does that of vfork, in which a thread waits for its child.
static Bool is_asleep(volatile Stream *stream) {
  HChar text[128] = {0};
  VG_(sprintf)(text, "/proc/%d/task/%d/stat", stream->process, stream->task);
  Int file = VG_(fd_open)(text, VKI_O_RDONLY, 0);
  if (file < 0) return True;
  VG_(read)(file, text, sizeof text - 1);
  VG_(close)(file);
  const HChar *name_end = VG_(strrchr)(text, ')');
  HChar state = name_end ? name_end[2] : 'X';
  return state != 'R' && (state != 'D' || stream->presence == FORKING);
}

static void yield_processor(void) {
  UWord call = __NR_sched_yield;
  __asm__ volatile("syscall" : "+a"(call) : : "rcx", "r11", "memory");
}

// A thread that only waits for Valgrind's lock looks asleep once, and has run by the next look.
static void wait_for(volatile Stream *laggard) {
  Sighting *seen = &sightings[running->number];
  Sighting now = {laggard, laggard->clock, shared->calls, VG_(read_millisecond_timer)(), False};
  Presence presence = laggard->presence;
  Bool has_moved = seen->laggard != laggard || seen->clock != now.clock;
  if (has_moved) *seen = now;
  Bool looks_asleep = (presence == CALLING || presence == FORKING) && is_asleep(laggard);
  if (looks_asleep && seen->was_asleep && seen->calls == now.calls) {
    laggard->asleep_at = now.calls;
    seen->laggard = NULL;
  } else if (now.since - seen->since > PATIENCE_MILLISECONDS && presence != FREE) {
    __sync_bool_compare_and_swap(&laggard->presence, presence, STUCK);
  } else if (!looks_asleep && !has_moved) {
    yield_processor();
  }
  seen->was_asleep = looks_asleep;
  seen->calls = now.calls;
}

UWord pacing_must_wait(VexGuestAMD64State *state, UWord synchronises) {
  pacing_resume();
  ULong clock = threads_publish(0).clock;
  volatile Stream *laggard = find_laggard();
  ULong least = laggard ? VG_MIN(laggard->clock, clock + LOOSE_LEAD) : clock;
  Bool is_close = laggard && clock < shared->close_until;
  ULong lead[2] = {is_close ? CLOSE_LEAD : LOOSE_LEAD, is_close ? SYNCHRONISING_LEAD : LOOSE_LEAD};
  for (UInt n = 0; n < 2; n++) {
    ULong end = least + lead[n] + 1;
    turn_ends[n] = is_alone ? ~0ULL : end - VG_MIN(end, running->waited);
  }
  Bool must_wait = clock > least + lead[synchronises];
  if (must_wait) wait_for(laggard);
  // Ends Valgrind's turn, also for the sake of a thread that a timer has woken.
  if (must_wait || (!laggard && !is_alone)) state->host_EvC_COUNTER = 0;
  return must_wait;
}

void pacing_enter_call(Presence presence) {
  volatile Stream *own = running->stream;
  own->called = threads_publish(0);
  own->task = VG_(gettid)();
  own->asleep_at = NEVER;
  own->presence = presence;
  // The call may wake a thread and then sleep.
  own->called_at = __sync_add_and_fetch(&shared->calls, 1);
}

// What woke a thread is among the calls that have run since it was last seen asleep.
static void await_wakers(void) {
  instructions++;
  for (UInt n = 0; n < shared->streams_used; n++) {
    volatile Stream *other = &shared->streams[n];
    Bool is_calling = other->presence == CALLING && other->asleep_at == NEVER;
    if (is_calling || other->called_at > running->stream->asleep_at)
      threads_await(other->called, 0);
  }
}

void pacing_resume(void) {
  volatile Stream *own = running->stream;
  if (own->presence == RUNNING) return;
  if (own->presence == CALLING && own->asleep_at != NEVER) await_wakers();
  own->presence = RUNNING;
  own->called_at = __sync_add_and_fetch(&shared->calls, 1);
  threads_end_turn();
}
