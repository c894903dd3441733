// SPDX-License-Identifier: GPL-2.0-or-later
#include "instrument.h"
#include "log.h"
#include "pub_tool_clreq.h"
#include "pub_tool_libcassert.h"
#include "pub_tool_libcbase.h"
#include "pub_tool_libcprint.h"
#include "pub_tool_libcproc.h"
#include "pub_tool_options.h"
#include "pub_tool_threadstate.h"

// The requests of sealsim_roi.h.
enum { TRACE_BEGIN = VG_USERREQ_TOOL_BASE('S', 'E'), ROI_BEGIN, ROI_END };

static const HChar *path = "pmtrace.out";

static Bool take_option(const HChar *option) { return VG_STR_CLO(option, "--log-to", path); }

static void print_usage(void) { VG_(printf)("    --log-to=FILE   an absolute path to write to\n"); }

static void print_nothing(void) {}

static void on_request(const UWord *arguments) {
  if (arguments[0] == TRACE_BEGIN) log_restart();
  if (arguments[0] == ROI_BEGIN) log_event(RECORD_ROI_BEGIN, 0);
  if (arguments[0] == ROI_END) log_event(RECORD_ROI_END, 0);
}

static void on_thread(ThreadId parent, ThreadId child) {
  (void)child;
  if (parent == VG_INVALID_THREADID) return;
  log_finish(RECORD_THREAD);
  VG_(exit)(1);
}

static void on_unmap(Addr start, SizeT size) {
  (void)start, (void)size;
  log_forget_lines();
}

static void in_forked_child(ThreadId thread) {
  (void)thread;
  log_abandon();
}

static void start(void) { log_start(path); }

static IRSB *instrument(VgCallbackClosure *closure, IRSB *block, const VexGuestLayout *layout,
                        const VexGuestExtents *extents, const VexArchInfo *host, IRType guest_word,
                        IRType host_word) {
  (void)closure, (void)layout, (void)extents, (void)host, (void)guest_word, (void)host_word;
  return instrument_block(block, on_request);
}

static void finish(Int status) {
  (void)status;
  log_finish(RECORD_EXIT);
}

static void describe(void) {
  VG_(details_name)("pmtrace");
  VG_(details_version)(NULL);
  VG_(details_description)("records loads, stores, flushes and fences");
  VG_(details_copyright_author)("Part of sealsim, under the GNU GPL, version 2 or later.");
  VG_(details_bug_reports_to)("sealsim's maintainers");
  VG_(basic_tool_funcs)(start, instrument, finish);
  VG_(needs_command_line_options)(take_option, print_usage, print_nothing);
  VG_(track_pre_thread_ll_create)(on_thread);
  VG_(track_die_mem_munmap)(on_unmap);
  VG_(atfork)(NULL, NULL, in_forked_child);
}

VG_DETERMINE_INTERFACE_VERSION(describe)
