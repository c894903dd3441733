// SPDX-License-Identifier: GPL-2.0-or-later
#include "accesses.h"
#include "filter.h"
#include "instrument.h"
#include "kernel.h"
#include "marks.h"
#include "messages.h"
#include "pacing.h"
#include "pub_tool_libcbase.h"
#include "pub_tool_libcprint.h"
#include "pub_tool_libcproc.h"
#include "pub_tool_machine.h"
#include "pub_tool_options.h"
#include "pub_tool_threadstate.h"
#include "pub_tool_vki.h"
#include "pub_tool_vkiscnums.h"

static const HChar *folder = ".";
// The thread that a fork in progress is to start, and what a clone in progress will clear.
static Thread *forked;
static Addr next_exit_flag;

static Bool take_option(const HChar *option) {
  return VG_STR_CLO(option, "--log-to", folder) || VG_STR_CLO(option, "--start", first_function) ||
         VG_STR_CLO(option, "--skip", skipped_function) ||
         VG_BOOL_CLO(option, "--page-cache", has_page_cache);
}

static void print_usage(void) {
  VG_(printf)(
      "    --log-to=FOLDER       an empty folder to write to, by its absolute path\n"
      "    --start=FUNCTION      marks the function's first call\n"
      "    --skip=FUNCTION       marks the end of the function's first call\n"
      "    --page-cache=no|yes   whether files lie in a volatile cache, not in persistent "
      "memory\n");
}

static void print_nothing(void) {}

// A new thread's registers come with their sources, which count another stream's instructions.
static void forget_sources(ThreadId id) {
  static const UChar none[sizeof(VexGuestAMD64State)];
  VG_(set_shadow_regs_area)(id, 1, 0, sizeof none, none);
}

static void on_thread_start(ThreadId parent, ThreadId child) {
  if (parent == VG_INVALID_THREADID) return threads_start(child);
  threads_switch(parent);
  Thread *thread = threads_create();
  thread->exit_flag = next_exit_flag;
  threads_bind(child, thread);
  forget_sources(child);
}

static void on_thread_end(ThreadId id) {
  if (!threads_switch(id)) return;
  if (running->exit_flag) {
    instructions++;
    access_memory(WRITES, running->exit_flag, sizeof(Int), 0, 0);
  }
  threads_end(id);
}

static void on_resume(ThreadId id, ULong blocks) {
  (void)blocks;
  threads_switch(id);
  pacing_resume();
  marks_resume();
}

static void before_fork(ThreadId id) {
  threads_switch(id);
  forked = threads_create();
  forked->stream->process = 0;
}

static void end_fork(Bool has_child) {
  if (forked) threads_let_go(forked, has_child);
  forked = NULL;
}

static void in_parent(ThreadId id) {
  (void)id;
  end_fork(True);
}

static void in_child(ThreadId id) {
  threads_adopt(id, forked);
  forget_sources(id);
  forked = NULL;
  pages_after_fork();
}

static void on_signal(ThreadId id, Int signal, Bool has_own_stack) {
  (void)signal, (void)has_own_stack;
  if (threads_switch(id) && !is_alone) order_receive();
}

static void on_unmap(Addr start, SizeT size) {
  pages_unmap(start, size);
  filter_reset();
}

static void on_map(Addr start, SizeT size, Bool reads, Bool writes, Bool runs, ULong symbols) {
  (void)reads, (void)writes, (void)runs, (void)symbols;
  on_unmap(start, size);
}

static void before_call(ThreadId id, UInt call, UWord *arguments, UInt count) {
  (void)count;
  threads_switch(id);
  running->call = call;
  if (call == __NR_clone)
    next_exit_flag = arguments[0] & VKI_CLONE_CHILD_CLEARTID ? arguments[3] : 0;
  if (call == __NR_set_tid_address) running->exit_flag = arguments[0];
  if (call == __NR_execve || call == __NR_execveat) threads_before_exec();
  if (!is_alone && call_sends(call, arguments)) order_send();
  pacing_enter_call(call == __NR_clone || call == __NR_vfork ? FORKING : CALLING);
}

static Bool is_fault(UWord signal) { return signal == VKI_SIGSEGV || signal == VKI_SIGBUS; }

static void after_call(ThreadId id, UInt call, UWord *arguments, UInt count, SysRes result) {
  (void)count;
  if (!threads_switch(id)) return;
  if (sr_isError(result)) return end_fork(False);
  if (call == __NR_io_submit || call == __NR_io_uring_setup) log_refusal(NOTE_ASYNCHRONOUS_IO);
  if (!is_alone && call_receives(call, arguments)) order_receive();
  if (call == __NR_rt_sigaction && arguments[1] && is_fault(arguments[0])) instrument_for_faults();
  kernel_called(call, arguments, sr_Res(result));
}

static void start(void) {
  instrument_start();
  // The stack pointer is exact at the start of a function only if a block starts there.
  if (skipped_function) VG_(clo_vex_control).guest_chase = False;
  shared_start(folder);
  log_start(folder);
  pages_start();
  kernel_start();
  VG_(atfork)(before_fork, in_parent, in_child);
}

static IRSB *instrument(VgCallbackClosure *closure, IRSB *block, const VexGuestLayout *layout,
                        const VexGuestExtents *extents, const VexArchInfo *host, IRType guest_word,
                        IRType host_word) {
  (void)extents, (void)host, (void)guest_word, (void)host_word;
  return instrument_block(block, closure->nraddr, layout->total_sizeB);
}

static void finish(Int status) {
  (void)status;
  threads_end_all();
}

static void describe(void) {
  VG_(details_name)("pmtrace");
  VG_(details_version)(NULL);
  VG_(details_description)("records loads, stores, flushes and fences");
  VG_(details_copyright_author)("Part of sealsim, under the GNU GPL, version 2 or later.");
  VG_(details_bug_reports_to)("sealsim's maintainers");
  VG_(basic_tool_funcs)(start, instrument, finish);
  VG_(needs_command_line_options)(take_option, print_usage, print_nothing);
  VG_(track_pre_thread_ll_create)(on_thread_start);
  VG_(track_pre_thread_ll_exit)(on_thread_end);
  VG_(track_start_client_code)(on_resume);
  VG_(track_pre_deliver_signal)(on_signal);
  VG_(track_die_mem_munmap)(on_unmap);
  VG_(track_new_mem_mmap)(on_map);
  VG_(track_pre_mem_read)(kernel_reads);
  VG_(track_post_mem_write)(kernel_wrote);
  VG_(needs_syscall_wrapper)(before_call, after_call);
}

VG_DETERMINE_INTERFACE_VERSION(describe)
