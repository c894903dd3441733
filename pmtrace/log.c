// SPDX-License-Identifier: GPL-2.0-or-later
#include "log.h"

#include "filter.h"
#include "pub_tool_libcassert.h"
#include "pub_tool_libcbase.h"
#include "pub_tool_libcfile.h"
#include "pub_tool_libcprint.h"
#include "pub_tool_vki.h"

enum { KIND_BITS = 4, GAP_BITS = 17, MAX_GAP = (1 << GAP_BITS) - 1, BUFFERED = 1 << 16 };
enum { LINES_PER_LARGEST_BLOCK = 4, LARGEST_WINDOW = 4096 };

ULong instructions;

static const HChar *log_path;
static ULong buffer[BUFFERED];
static UInt buffered;
static ULong logged_instructions, started_at;
static Bool has_persisted;
// Non-temporal stores to one line, with no record between them, become one record.
static struct {
  ULong line;
  ULong bytes;
  ULong instruction;
} stream;

// The file is open only for a moment, so the program can neither see nor close it.
static void write_buffer(Int mode) {
  Int bytes = buffered * sizeof *buffer;
  buffered = 0;
  if (!log_path) return;
  Int file = VG_(fd_open)(log_path, VKI_O_WRONLY | mode, 0);
  if (file < 0 || VG_(write)(file, buffer, bytes) != bytes) {
    VG_(umsg)("cannot write %s: is the disk full?\n", log_path);
    VG_(exit)(1);
  }
  VG_(close)(file);
}

static void append_word(ULong word) {
  buffer[buffered++] = word;
  if (buffered == BUFFERED) write_buffer(VKI_O_APPEND);
}

static void append(Record kind, ULong line, ULong instruction) {
  ULong gap = instruction - logged_instructions;
  logged_instructions = instruction;
  for (; gap > MAX_GAP; gap -= MAX_GAP) append_word(MAX_GAP << KIND_BITS | RECORD_COMPUTE);
  append_word((line << GAP_BITS | gap) << KIND_BITS | kind);
}

static void end_stream(void) {
  if (!stream.bytes) return;
  Bool is_whole = stream.bytes == ~0ULL;
  append(is_whole ? RECORD_STREAM_LINE : RECORD_STREAM_BYTES, stream.line, stream.instruction);
  if (!is_whole) append_word(stream.bytes);
  stream.bytes = 0;
}

static void record(Record kind, ULong line, ULong ahead) {
  end_stream();
  append(kind, line, instructions + ahead);
}

static ULong line_of(const Page *page, ULong offset) {
  return page->first_line + (offset >> LINE_SHIFT) % LINES_PER_PAGE;
}

static ULong line_in(File file, ULong offset) {
  return line_of(page_in((Place){file, offset >> PAGE_SHIFT}), offset);
}

// The end of the part of [offset, end) that lies in one line.
static ULong line_end(ULong offset, ULong end) {
  return VG_MIN(end, (offset | (LINE_BYTES - 1)) + 1);
}

// The next store to a line that leaves the caches matters again. So does one to its neighbours,
// which share its block on a machine with larger blocks.
static void write_back(ULong line, Bool keep) {
  has_persisted = True;
  ULong first = line - line % LINES_PER_LARGEST_BLOCK;
  for (ULong n = 0; n < LINES_PER_LARGEST_BLOCK; n++) filter_flush(first + n, keep);
}

static void stream_within(ULong line, ULong offset, ULong end, ULong ahead) {
  if (line != stream.line) end_stream();
  if (!stream.bytes) write_back(line, False);
  stream.line = line;
  stream.bytes |= ~0ULL >> (LINE_BYTES - (end - offset)) << offset % LINE_BYTES;
  stream.instruction = instructions + ahead;
}

void log_start(const HChar *path) {
  Int file = VG_(fd_open)(path, VKI_O_WRONLY | VKI_O_CREAT | VKI_O_EXCL, 0600);
  if (file < 0) return;
  VG_(close)(file);
  log_path = path;
}

void log_abandon(void) {
  log_path = NULL;
  has_persisted = False;
  stream.bytes = 0;
  filter_reset();
}

Bool log_is_kept(void) { return log_path != NULL; }

Bool log_has_lost_writes(void) { return !log_path && has_persisted; }

void log_restart(void) {
  buffered = 0;
  stream.bytes = 0;
  started_at = logged_instructions = instructions;
  filter_reset();
  write_buffer(VKI_O_TRUNC);
}

void log_finish(Ending how) {
  record(RECORD_END, how, 0);
  write_buffer(VKI_O_APPEND);
}

void log_mappings_changed(void) {
  pages_forget_addresses();
  filter_reset();
}

static void depend(ULong distance) {
  if (!distance || distance >= LARGEST_WINDOW) return;
  end_stream();
  append_word(distance << KIND_BITS | RECORD_DEPENDENCE);
}

void log_access(UWord kind, Addr address, UWord size, UWord ahead, UWord source) {
  ULong now = instructions + ahead;
  for (Addr end = address + size; address < end; address = line_end(address, end)) {
    Page *page = page_at(address);
    ULong line = line_of(page, address);
    if (filter_absorbs(address >> LINE_SHIFT, line, kind == RECORD_STORE, now)) continue;
    if (source > started_at) depend(now - source);
    record(kind, line, ahead);
    if (kind != RECORD_STORE) continue;
    page_mark_dirty(page);
    if (!log_path) has_persisted |= pages_are_shared(page->place.file);
  }
}

void log_stream(Addr address, UWord size, UWord ahead) {
  for (Addr end = address + size; address < end; address = line_end(address, end)) {
    stream_within(line_of(page_at(address), address), address, line_end(address, end), ahead);
  }
}

void log_flush(UWord kind, Addr address) {
  ULong line = line_of(page_at(address), address);
  write_back(line, kind == RECORD_CLWB);
  record(kind, line, 0);
}

void log_event(UWord kind, UWord ahead) { record(kind, 0, ahead); }

void log_file_read(File file, ULong offset, ULong size) {
  for (ULong end = offset + size; offset < end; offset = line_end(offset, end)) {
    instructions++;
    record(RECORD_LOAD, line_in(file, offset), 0);
  }
}

void log_file_write(File file, ULong offset, ULong size) {
  for (ULong end = offset + size; offset < end; offset = line_end(offset, end)) {
    instructions++;
    stream_within(line_in(file, offset), offset, line_end(offset, end), 0);
  }
  log_sync();
}

void log_page_flush(const Page *page) {
  for (ULong line = page->first_line; line < page->first_line + LINES_PER_PAGE; line++) {
    instructions++;
    filter_flush(line, True);
    record(RECORD_CLWB, line, 0);
  }
}

void log_sync(void) {
  has_persisted = True;
  instructions++;
  record(RECORD_FENCE, 0, 0);
}
