// SPDX-License-Identifier: GPL-2.0-or-later
#include "accesses.h"

#include "filter.h"
#include "pub_tool_libcbase.h"
#include "threads.h"

enum { LINES_PER_LARGEST_BLOCK = 4 };

static ULong line_of(const Page *page, ULong offset) {
  return page->first_line + (offset >> LINE_SHIFT) % LINES_PER_PAGE;
}

// The end of the part of [offset, end) that lies in one line.
static ULong line_end(ULong offset, ULong end) {
  return VG_MIN(end, (offset | (LINE_BYTES - 1)) + 1);
}

static Bool order_within(const Page *page, ULong offset, ULong end, Use use, ULong ahead) {
  return !is_alone && order_access(page, offset, line_end(offset, end) - offset, use, ahead);
}

// Takes one instruction for a line of a file, and gives its number.
static ULong reach(File file, ULong offset, ULong end, Use use) {
  const Page *page = page_in((Place){file, offset >> PAGE_SHIFT}, True);
  instructions++;
  order_within(page, offset, end, use, 0);
  return line_of(page, offset);
}

// The next store to a line that leaves the caches matters again. So does one to its neighbours,
// which share its block on a machine with larger blocks.
static void write_back(ULong line, Bool keep) {
  ULong first = line - line % LINES_PER_LARGEST_BLOCK;
  for (ULong n = 0; n < LINES_PER_LARGEST_BLOCK; n++) filter_flush(first + n, keep);
}

static void stream_within(ULong line, ULong offset, ULong end, ULong ahead) {
  ULong bytes = byte_mask(offset, end);
  if (log_stream(line, bytes, ahead)) write_back(line, False);
}

static void record(Record kind, ULong line, ULong ahead, ULong source) {
  if (source) log_dependence(instructions + ahead - source);
  log_record(kind, line, ahead);
}

void access_memory(UWord use, Addr address, UWord size, UWord ahead, UWord source) {
  Bool stores = (use & WRITES) != 0;
  for (Addr end = address + size; address < end; address = line_end(address, end)) {
    Page *page = page_at(address, stores);
    ULong line = line_of(page, address);
    Bool is_passed = order_within(page, address, end, use, ahead);
    Bool hits = filter_absorbs(address >> LINE_SHIFT, line, stores, instructions + ahead);
    if (is_alone) filter_add_shortcuts(address >> LINE_SHIFT, stores);
    if (hits && !is_passed) continue;
    record(stores ? RECORD_STORE : RECORD_LOAD, line, ahead, source);
    if (stores) page_mark_dirty(page);
  }
}

// The filter does not take the line, since the load that follows may still have to wait for it.
void access_prefetch(Addr address, UWord ahead, UWord source) {
  if (filter_holds(address >> LINE_SHIFT) || !pages_map(address)) return;
  record(RECORD_PREFETCH, line_of(page_at(address, False), address), ahead, source);
}

void access_stream(Addr address, UWord size, UWord ahead) {
  for (Addr end = address + size; address < end; address = line_end(address, end)) {
    const Page *page = page_at(address, True);
    order_within(page, address, end, WRITES, ahead);
    stream_within(line_of(page, address), address, line_end(address, end), ahead);
  }
}

void access_flush(UWord kind, Addr address) {
  ULong line = line_of(page_at(address, False), address);
  write_back(line, kind == RECORD_CLWB);
  log_record(kind, line, 0);
}

void access_fence(UWord ahead) { log_record(RECORD_FENCE, 0, ahead); }

void access_file_read(File file, ULong offset, ULong size) {
  for (ULong end = offset + size; offset < end; offset = line_end(offset, end)) {
    log_record(RECORD_LOAD, reach(file, offset, end, READS), 0);
  }
}

void access_file_store(File file, ULong offset, ULong size) {
  for (ULong end = offset + size; offset < end; offset = line_end(offset, end)) {
    Bool is_whole = line_end(offset, end) - offset == LINE_BYTES;
    log_record(is_whole ? RECORD_OVERWRITE : RECORD_STORE, reach(file, offset, end, WRITES), 0);
  }
}

void access_file_stream(File file, ULong offset, ULong size) {
  for (ULong end = offset + size; offset < end; offset = line_end(offset, end)) {
    stream_within(reach(file, offset, end, WRITES), offset, line_end(offset, end), 0);
  }
  access_sync();
}

void access_page_flush(const Page *page) {
  for (ULong line = page->first_line; line < page->first_line + LINES_PER_PAGE; line++) {
    instructions++;
    filter_flush(line, True);
    log_record(RECORD_CLWB, line, 0);
  }
}

void access_sync(void) {
  instructions++;
  access_fence(0);
}
