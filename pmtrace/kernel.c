// SPDX-License-Identifier: GPL-2.0-or-later
#include "kernel.h"

#include "log.h"
#include "pub_tool_aspacemgr.h"
#include "pub_tool_libcbase.h"
#include "pub_tool_libcfile.h"
#include "pub_tool_vki.h"
#include "pub_tool_vkiscnums.h"

enum { STANDARD_STREAMS = 3, MS_SYNC = 4, SYNC_FILE_RANGE_WRITE = 2 };

typedef void (*Transfer)(File file, ULong offset, ULong size);

// A result must not depend on whether these were sent to a file.
static struct vg_stat standard_streams[STANDARD_STREAMS];

// Those of /proc claim to be regular, and to be empty.
static Bool is_in_memory(Int descriptor, File *file) {
  struct vg_stat status;
  if (VG_(fstat)(descriptor, &status) || !VKI_S_ISREG(status.mode) || !status.size) return False;
  for (Int n = 0; n < STANDARD_STREAMS; n++) {
    const struct vg_stat *stream = &standard_streams[n];
    if (stream->dev == status.dev && stream->ino == status.ino) return False;
  }
  *file = (File){status.dev, status.ino};
  return True;
}

static void copy(Record kind, Addr start, SizeT size) {
  if (!size || !VG_(am_is_valid_for_client)(start, size, VKI_PROT_READ)) return;
  for (Addr line = VG_ROUNDDN(start, LINE_BYTES); line < start + size; line += LINE_BYTES) {
    instructions++;
    log_access(kind, line, 1, 0, 0);
  }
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
  for (const Page *page; (page = pages_take_dirty(from, end));) log_page_flush(page);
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
  log_sync();
}

// A `size` of 0 reaches the end of the file.
static void sync_file(Int descriptor, ULong offset, ULong size) {
  File file;
  if (!is_in_memory(descriptor, &file)) return;
  flush_pages((Place){file, offset >> PAGE_SHIFT}, size ? pages_in(offset + size) : ~0ULL);
  log_sync();
}

void kernel_start(void) {
  for (Int n = 0; n < STANDARD_STREAMS; n++) VG_(fstat)(n, &standard_streams[n]);
}

void kernel_reads(CorePart part, ThreadId thread, const HChar *what, Addr start, SizeT size) {
  (void)thread;
  // Valgrind says that msync reads its range, but a flush brings nothing into the caches.
  if (part == Vg_CoreSysCall && !VG_STREQN(5, what, "msync")) copy(RECORD_LOAD, start, size);
}

void kernel_wrote(CorePart part, ThreadId thread, Addr start, SizeT size) {
  (void)thread;
  if (part == Vg_CoreSysCall) copy(RECORD_STORE, start, size);
}

void kernel_called(UInt call, const UWord *arguments, UWord result) {
  switch (call) {
    case __NR_read:
    case __NR_readv:
      transfer(log_file_read, arguments[0], -1, result);
      break;
    case __NR_pread64:
    case __NR_preadv:
    case __NR_preadv2:
      transfer(log_file_read, arguments[0], arguments[3], result);
      break;
    case __NR_write:
    case __NR_writev:
      transfer(log_file_write, arguments[0], -1, result);
      break;
    case __NR_pwrite64:
    case __NR_pwritev:
    case __NR_pwritev2:
      transfer(log_file_write, arguments[0], arguments[3], result);
      break;
    case __NR_sendfile:
      transfer(log_file_read, arguments[1], offset_before(arguments[2], result), result);
      transfer(log_file_write, arguments[0], -1, result);
      break;
    case __NR_splice:
    case __NR_copy_file_range:
      transfer(log_file_read, arguments[0], offset_before(arguments[1], result), result);
      transfer(log_file_write, arguments[2], offset_before(arguments[3], result), result);
      break;
    case __NR_mmap: {
      File file = place_of(result).file;
      if (arguments[3] & VKI_MAP_SHARED && file.inode) pages_share(file);
      break;
    }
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
      log_sync();
      break;
  }
}
