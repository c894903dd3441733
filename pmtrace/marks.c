// SPDX-License-Identifier: GPL-2.0-or-later
#include "marks.h"

#include "filter.h"
#include "pub_tool_clreq.h"
#include "pub_tool_debuginfo.h"
#include "pub_tool_libcbase.h"

// The first three are the requests of sealsim_roi.h.
typedef enum { TRACE_BEGIN, ROI_BEGIN, ROI_END, SET_UP_END } Mark;

const HChar *first_function, *skipped_function;
Addr lowest_frame = ~0UL;

static Bool has_called;

// Every stream gets the mark, at the position that it has now.
static void mark(Mark kind, ULong ahead) {
  threads_publish(ahead);
  threads_keep_close();
  ULong words[2 + STREAMS] = {kind, shared_next_number()};
  UInt streams = shared->streams_used;
  for (UInt n = 0; n < streams; n++) words[2 + n] = shared->streams[n].position;
  log_note(NOTE_MARK, ahead, words, 2 + streams);
}

static Bool starts_with(const HChar *text, const HChar *start) {
  return !VG_(strncmp)(text, start, VG_(strlen)(start));
}

// With C++'s parameters or tags, a version, or the suffix of one of GCC's clones.
static Bool ends_name(const HChar *rest) {
  return !*rest || VG_(strchr)("(<[@", *rest) || starts_with(rest, ".constprop") ||
         starts_with(rest, ".isra") || starts_with(rest, ".part") || starts_with(rest, ".lto_priv");
}

// A template's symbol starts with the type that it returns.
static Bool is_named(const HChar *symbol, const HChar *name) {
  static const HChar anonymous[] = "(anonymous namespace)::";
  for (const HChar *at = symbol; name && *at;) {
    if (starts_with(at, name) && ends_name(at + VG_(strlen)(name))) return True;
    if (starts_with(at, anonymous)) {
      at += sizeof anonymous - 1;
      continue;
    }
    at += VG_(strcspn)(at, " (");
    if (*at++ != ' ') break;
  }
  return False;
}

Int marks_role_at(Addr address) {
  const HChar *symbol;
  if (!VG_(get_fnname_if_entry)(VG_(current_DiEpoch)(), address, &symbol)) return NO_ROLE;
  if (is_named(symbol, first_function)) return FIRST_FUNCTION;
  if (is_named(symbol, skipped_function)) return SKIPPED_FUNCTION;
  Bool gives_pool = is_named(symbol, "pmemobj_create") || is_named(symbol, "pmemobj_open");
  return gives_pool ? POOL_FUNCTION : NO_ROLE;
}

void marks_resume(void) {
  lowest_frame = ~0UL;
  for (Watched n = 0; n < WATCHED_FUNCTIONS; n++) {
    if (running->frames[n]) lowest_frame = VG_MIN(lowest_frame, running->frames[n]);
  }
}

void marks_request(const UWord *arguments) {
  UWord kind = arguments[0] - VG_USERREQ_TOOL_BASE('S', 'E');
  if (kind > ROI_END) return;
  mark(kind, 0);
  if (kind == TRACE_BEGIN) filter_reset();
}

void marks_call(UWord role, Addr stack, UWord ahead) {
  if (role == POOL_FUNCTION ? running->frames[role] != 0 : has_called) return;
  has_called |= role != POOL_FUNCTION;
  if (role == FIRST_FUNCTION) return mark(SET_UP_END, ahead);
  if (role == POOL_FUNCTION) log_note(NOTE_POOL_BEGIN, ahead, NULL, 0);
  running->frames[role] = stack;
  marks_resume();
}

void marks_return(Addr stack) {
  for (Watched n = 0; n < WATCHED_FUNCTIONS; n++) {
    if (!running->frames[n] || stack <= running->frames[n]) continue;
    running->frames[n] = 0;
    n == POOL_FUNCTION ? log_note(NOTE_POOL_END, 0, NULL, 0) : mark(SET_UP_END, 0);
  }
  marks_resume();
}
