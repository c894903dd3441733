// SPDX-License-Identifier: GPL-2.0-or-later
#include "log.h"

#include "pub_tool_aspacemgr.h"
#include "pub_tool_libcassert.h"
#include "pub_tool_libcfile.h"
#include "pub_tool_libcprint.h"
#include "pub_tool_vki.h"

enum { KIND_BITS = 4, GAP_BITS = 17, MAX_GAP = (1 << GAP_BITS) - 1, BUFFERED = 1 << 16 };
// Lines of files are numbered above all virtual addresses, with 256 GiB for each file.
enum { FILE_SPACE_SHIFT = 42, FILE_SHIFT = 32, MAX_FILES = 1024 };

ULong instructions;

static const HChar *log_path;
static ULong buffer[BUFFERED], logged_instructions;
static UInt buffered;
static struct {
  ULong device, inode;
} files[MAX_FILES];
static UInt file_count;
// Non-temporal stores to one line become one record.
static struct {
  Addr line;
  ULong bytes, instruction;
} stream;

// The file is open only for a moment, so the program can neither see nor close it.
static void write_buffer(Int mode) {
  Int bytes = buffered * sizeof *buffer;
  buffered = 0;
  if (!log_path) return;
  Int file = VG_(fd_open)(log_path, VKI_O_WRONLY | VKI_O_CREAT | mode, 0600);
  if (file < 0 || VG_(write)(file, buffer, bytes) != bytes) {
    VG_(umsg)("cannot write %s: is the disk full?\n", log_path);
    VG_(exit)(1);
  }
  VG_(close)(file);
}

static void append(Record kind, ULong line, ULong gap) {
  buffer[buffered++] = (line << GAP_BITS | gap) << KIND_BITS | kind;
  if (buffered == BUFFERED) write_buffer(VKI_O_APPEND);
}

static ULong line_number(Addr line) {
  const NSegment *segment = VG_(am_find_nsegment)(line << LINE_SHIFT);
  if (!segment || segment->kind != SkFileC) return line & ((1ULL << FILE_SPACE_SHIFT) - 1);
  UInt file = file_count;
  while (file > 0 &&
         (files[file - 1].inode != segment->ino || files[file - 1].device != segment->dev)) {
    file--;
  }
  if (file == 0) {
    if (file_count == MAX_FILES) return line;
    files[file_count].device = segment->dev;
    files[file_count].inode = segment->ino;
    file = ++file_count;
  }
  ULong offset = (line << LINE_SHIFT) - segment->start + segment->offset;
  return (1ULL << FILE_SPACE_SHIFT) + ((ULong)(file - 1) << FILE_SHIFT) + (offset >> LINE_SHIFT);
}

static void record(Record kind, ULong line, ULong instruction) {
  ULong gap = instruction - logged_instructions;
  logged_instructions = instruction;
  for (; gap > MAX_GAP; gap -= MAX_GAP) append(RECORD_COMPUTE, 0, MAX_GAP);
  append(kind, line, gap);
}

static void end_stream(void) {
  if (!stream.bytes) return;
  Record kind = stream.bytes == ~0ULL ? RECORD_STREAM_LINE : RECORD_STREAM_PART;
  record(kind, line_number(stream.line), stream.instruction);
  stream.bytes = 0;
}

void log_start(const HChar *path) {
  log_path = path;
  log_restart();
}

void log_restart(void) {
  buffered = stream.bytes = 0;
  logged_instructions = instructions;
  log_forget_lines();
  write_buffer(VKI_O_TRUNC);
}

void log_abandon(void) { log_path = NULL; }

void log_finish(Record how) {
  log_event(how, 0);
  write_buffer(VKI_O_APPEND);
}

void log_forget_lines(void) {
  end_stream();
  filter_reset();
}

void log_access(UWord kind, Addr address, UWord size, UWord ahead) {
  for (Addr line = address >> LINE_SHIFT; line <= (address + size - 1) >> LINE_SHIFT; line++) {
    if (filter_absorbs(line, kind == RECORD_STORE)) continue;
    end_stream();
    record(kind, line_number(line), instructions + ahead);
  }
}

void log_stream(UWord kind, Addr address, UWord size, UWord ahead) {
  (void)kind;
  for (Addr end = address + size; address < end;) {
    Addr line = address >> LINE_SHIFT, offset = address - (line << LINE_SHIFT);
    UWord bytes = VG_MIN(end - address, (1 << LINE_SHIFT) - offset);
    if (line != stream.line) end_stream();
    filter_forget(line);
    stream.line = line;
    stream.bytes |= ((1ULL << bytes) - 1) << offset;
    stream.instruction = instructions + ahead;
    address += bytes;
  }
}

// The next store to a flushed line matters again, and so does one to its neighbours, which share
// its block on a machine with blocks of up to 256 bytes.
void log_flush(UWord kind, Addr address) {
  Addr line = address >> LINE_SHIFT;
  for (Addr other = line & ~3UL; other <= (line | 3); other++) {
    filter_clean(other);
    if (kind != RECORD_CLWB) filter_forget(other);
  }
  end_stream();
  record(kind, line_number(line), instructions);
}

void log_event(UWord kind, UWord ahead) {
  end_stream();
  record(kind, 0, instructions + ahead);
}
