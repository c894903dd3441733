// SPDX-License-Identifier: GPL-2.0-or-later
#include "kernel.h"

#include "accesses.h"
#include "pub_tool_aspacemgr.h"
#include "pub_tool_libcbase.h"
#include "pub_tool_libcfile.h"
#include "pub_tool_vki.h"
#include "pub_tool_vkiscnums.h"
#include "threads.h"

// The devices of shared memory with no file.
enum { ANONYMOUS = -1, SYSTEM_V = -2 };
enum { MS_SYNC = 4, SYNC_FILE_RANGE_WRITE = 2 };

typedef void (*Transfer)(File file, ULong offset, ULong size);

Bool has_page_cache;

// A result must not depend on where these were sent.
static Bool is_standard_stream(const struct vg_stat *status) {
  for (Int n = 0; n < STANDARD_STREAMS; n++) {
    volatile ULong *stream = shared->standard_streams[n];
    if (stream[0] == status->dev && stream[1] == status->ino) return True;
  }
  return False;
}

// Those of /proc claim to be regular, and to be empty.
static Bool is_in_memory(Int descriptor, File *file) {
  struct vg_stat status;
  if (VG_(fstat)(descriptor, &status) || !VKI_S_ISREG(status.mode) || !status.size) return False;
  *file = (File){status.dev, status.ino};
  return !is_standard_stream(&status);
}

static void copy(Use use, ThreadId thread, Addr start, SizeT size) {
  if (!size || !VG_(am_is_valid_for_client)(start, size, VKI_PROT_READ)) return;
  // Valgrind says that futex writes its word, which would hide the write that woke the thread.
  if (!threads_switch(thread) || (use == WRITES && running->call == __NR_futex)) return;
  for (Addr line = VG_ROUNDDN(start, LINE_BYTES); line < start + size; line += LINE_BYTES) {
    instructions++;
    access_memory(use, VG_MAX(line, start), 1, 0, 0);
  }
}

static void write_file(File file, ULong offset, ULong size) {
  (has_page_cache ? access_file_store : access_file_stream)(file, offset, size);
}

// With no `offset`, the bytes end at the descriptor's position.
static void transfer(Transfer log, Int descriptor, Long offset, ULong size) {
  File file;
  if (!size || !is_in_memory(descriptor, &file)) return;
  if (offset < 0) offset = VG_(lseek)(descriptor, 0, VKI_SEEK_CUR) - size;
  if (offset >= 0) log(file, offset, size);
}

// For a call that has moved the offset at `pointer`, if there is one, past the bytes.
static Long offset_before(UWord pointer, ULong size) {
  return pointer ? *(const Long *)pointer - (Long)size : -1;
}

// Linux knows only which pages are dirty, so it writes back every line of each.
static void flush_pages(Place from, ULong end) {
  for (const Page *page; (page = pages_take_dirty(from, end));) access_page_flush(page);
}

static void flush_file(File file) { flush_pages((Place){.file = file}, ~0ULL); }

static ULong pages_in(ULong bytes) { return VG_ROUNDUP(bytes, PAGE_BYTES) >> PAGE_SHIFT; }

static void sync_memory(Addr start, SizeT size) {
  for (Addr end = start + size; start < end;) {
    const NSegment *segment = VG_(am_find_nsegment)(start);
    Addr stop = segment ? VG_MIN(end, segment->end + 1) : end;
    Place first = place_of(start);
    flush_pages(first, first.index + pages_in(stop - start));
    start = stop;
  }
  access_sync();
}

// A `size` of 0 reaches the end of the file.
static void sync_file(Int descriptor, ULong offset, ULong size) {
  File file;
  if (!is_in_memory(descriptor, &file)) return;
  flush_pages((Place){file, offset >> PAGE_SHIFT}, size ? pages_in(offset + size) : ~0ULL);
  access_sync();
}

static void map_shared(Addr start, SizeT size) {
  File file = place_of(start).file;
  if (file.inode) return pages_share(file);
  pages_map_shared(start, size, (File){ANONYMOUS, shared_next_number()});
}

static void attach(Addr start, UWord id) {
  pages_map_shared(start, VG_(am_find_nsegment)(start)->end + 1 - start, (File){SYSTEM_V, id + 1});
}

// Without a page cache, these write dirty pages back to memory.
static void sync(UInt call, const UWord *arguments) {
  switch (call) {
    case __NR_msync:
      if (arguments[2] & MS_SYNC) sync_memory(arguments[0], arguments[1]);
      break;
    case __NR_fsync:
    case __NR_fdatasync:
      sync_file(arguments[0], 0, 0);
      break;
    case __NR_sync_file_range:
      if (arguments[3] & SYNC_FILE_RANGE_WRITE) sync_file(arguments[0], arguments[1], arguments[2]);
      break;
    case __NR_sync:
    case __NR_syncfs:
      pages_each_shared(flush_file);
      access_sync();
      break;
  }
}

void kernel_start(void) {
  for (Int n = 0; n < STANDARD_STREAMS && !shared->streams_used; n++) {
    struct vg_stat status;
    if (VG_(fstat)(n, &status)) continue;
    shared->standard_streams[n][0] = status.dev;
    shared->standard_streams[n][1] = status.ino;
  }
}

Bool kernel_is_channel(Int descriptor) {
  struct vg_stat status;
  if (VG_(fstat)(descriptor, &status) || is_standard_stream(&status)) return False;
  return !VKI_S_ISREG(status.mode) && !VKI_S_ISDIR(status.mode);
}

void kernel_reads(CorePart part, ThreadId thread, const HChar *what, Addr start, SizeT size) {
  // Valgrind says that msync reads its range, but a flush brings nothing into the caches.
  if (part == Vg_CoreSysCall && !VG_STREQN(5, what, "msync")) copy(READS, thread, start, size);
}

void kernel_wrote(CorePart part, ThreadId thread, Addr start, SizeT size) {
  if (part == Vg_CoreSysCall) copy(WRITES, thread, start, size);
}

void kernel_called(UInt call, const UWord *arguments, UWord result) {
  switch (call) {
    case __NR_read:
    case __NR_readv:
      transfer(access_file_read, arguments[0], -1, result);
      break;
    case __NR_pread64:
    case __NR_preadv:
    case __NR_preadv2:
      transfer(access_file_read, arguments[0], arguments[3], result);
      break;
    case __NR_write:
    case __NR_writev:
      transfer(write_file, arguments[0], -1, result);
      break;
    case __NR_pwrite64:
    case __NR_pwritev:
    case __NR_pwritev2:
      transfer(write_file, arguments[0], arguments[3], result);
      break;
    case __NR_sendfile:
      transfer(access_file_read, arguments[1], offset_before(arguments[2], result), result);
      transfer(write_file, arguments[0], -1, result);
      break;
    case __NR_splice:
    case __NR_copy_file_range:
      transfer(access_file_read, arguments[0], offset_before(arguments[1], result), result);
      transfer(write_file, arguments[2], offset_before(arguments[3], result), result);
      break;
    case __NR_mmap:
      if (arguments[3] & VKI_MAP_SHARED) map_shared(result, arguments[1]);
      break;
    case __NR_shmat:
      attach(result, arguments[0]);
      break;
    default:
      if (!has_page_cache) sync(call, arguments);
  }
}
