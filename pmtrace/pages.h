// SPDX-License-Identifier: GPL-2.0-or-later
// Numbers the pages of memory and of files, and knows which were written since they were synced.
// A page of a file has one number, however it is reached.
#ifndef PMTRACE_PAGES_H
#define PMTRACE_PAGES_H

#include "pub_tool_basics.h"

enum { LINE_SHIFT = 6, LINE_BYTES = 1 << LINE_SHIFT };
enum { PAGE_SHIFT = 12, PAGE_BYTES = 1 << PAGE_SHIFT, LINES_PER_PAGE = PAGE_BYTES / LINE_BYTES };

// A bit for each byte of [offset, end), which lies in one line.
static inline ULong byte_mask(ULong offset, ULong end) {
  return ~0ULL >> (LINE_BYTES - (end - offset)) << offset % LINE_BYTES;
}

// Memory with no file behind it is file {0, 0}, and its addresses are the offsets.
typedef struct {
  ULong device;
  ULong inode;
} File;

typedef struct {
  File file;
  ULong index;
} Place;

typedef struct {
  Place place;
  ULong first_line;
  // The same in every process that shares the page, and all but surely that of no other page.
  ULong key;
  // The process that it is private to, or 0.
  Int owner;
  Bool dirty;
} Page;

void pages_start(void);
void pages_after_fork(void);
// Must follow any change to the program's mappings.
void pages_unmap(Addr start, SizeT size);
// For shared memory with no file behind it. `name` stands for one.
void pages_map_shared(Addr start, SizeT size, File name);
Bool pages_map(Addr address);

Place place_of(Addr address);
Page *page_in(Place place, Bool is_shared);
Page *page_at(Addr address, Bool stores);

void page_mark_dirty(Page *page);
// Gives the first dirty page of `from`'s file whose index is in [from.index, end), and cleans it.
Page *pages_take_dirty(Place from, ULong end);

// Files that have been mapped with MAP_SHARED.
void pages_share(File file);
void pages_each_shared(void (*visit)(File file));

#endif
