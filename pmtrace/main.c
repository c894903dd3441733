// SPDX-License-Identifier: GPL-2.0-or-later
#include "children.h"
#include "instrument.h"
#include "kernel.h"
#include "log.h"
#include "pub_tool_clreq.h"
#include "pub_tool_libcassert.h"
#include "pub_tool_libcbase.h"
#include "pub_tool_libcfile.h"
#include "pub_tool_libcprint.h"
#include "pub_tool_options.h"
#include "pub_tool_threadstate.h"
#include "pub_tool_vkiscnums.h"

// The requests of sealsim_roi.h.
enum { TRACE_BEGIN = VG_USERREQ_TOOL_BASE('S', 'E'), ROI_BEGIN, ROI_END };

static const HChar *path = "pmtrace.out";

static Bool take_option(const HChar *option) { return VG_STR_CLO(option, "--log-to", path); }

static void print_usage(void) { VG_(printf)("    --log-to=FILE   an absolute path to write to\n"); }

static void print_nothing(void) {}

static void on_request(const UWord *arguments) {
  if (!log_is_kept()) return;
  if (arguments[0] == TRACE_BEGIN) {
    log_restart();
    children_restart();
  }
  if (arguments[0] == ROI_BEGIN) log_event(RECORD_ROI_BEGIN, 0);
  if (arguments[0] == ROI_END) log_event(RECORD_ROI_END, 0);
}

static void refuse(Ending why) {
  log_finish(why);
  VG_(exit)(1);
}

static void on_thread(ThreadId parent, ThreadId child) {
  (void)child;
  if (parent != VG_INVALID_THREADID && log_is_kept()) refuse(ENDING_THREAD);
}

static void on_unmap(Addr start, SizeT size) {
  (void)start, (void)size;
  log_mappings_changed();
}

static void on_map(Addr start, SizeT size, Bool reads, Bool writes, Bool runs, ULong symbols) {
  (void)reads, (void)writes, (void)runs, (void)symbols;
  on_unmap(start, size);
}

// A search of the path tries names that do not exist.
static Bool may_exec(UInt call, const UWord *arguments) {
  if (call != __NR_execve) return call == __NR_execveat;
  struct vg_stat status;
  return !sr_isError(VG_(stat)((const HChar *)arguments[0], &status));
}

static void before_call(ThreadId thread, UInt call, UWord *arguments, UInt count) {
  (void)thread, (void)count;
  if (may_exec(call, arguments)) log_is_kept() ? refuse(ENDING_EXEC) : child_will_exec();
}

static void after_call(ThreadId thread, UInt call, UWord *arguments, UInt count, SysRes result) {
  (void)thread, (void)count;
  if (sr_isError(result)) return;
  if (call == __NR_io_submit || call == __NR_io_uring_setup) {
    log_is_kept() ? refuse(ENDING_ASYNCHRONOUS_IO) : child_did_work();
  }
  kernel_called(call, arguments, sr_Res(result));
}

static void start(void) {
  pages_start();
  log_start(path);
  kernel_start();
  children_start(path);
}

static IRSB *instrument(VgCallbackClosure *closure, IRSB *block, const VexGuestLayout *layout,
                        const VexGuestExtents *extents, const VexArchInfo *host, IRType guest_word,
                        IRType host_word) {
  (void)closure, (void)extents, (void)host, (void)guest_word, (void)host_word;
  return instrument_block(block, layout->total_sizeB, on_request);
}

static void finish(Int status) {
  (void)status;
  log_is_kept() ? log_finish(ENDING_EXIT) : child_ends();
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
  VG_(track_new_mem_mmap)(on_map);
  VG_(track_pre_mem_read)(kernel_reads);
  VG_(track_post_mem_write)(kernel_wrote);
  VG_(needs_syscall_wrapper)(before_call, after_call);
}

VG_DETERMINE_INTERFACE_VERSION(describe)
