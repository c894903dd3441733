// SPDX-License-Identifier: GPL-2.0-or-later
#include "filter.h"

#include "pages.h"
#include "pub_tool_libcbase.h"

// A page has a multiple of SETS lines, so a line's address and its number choose the same set.
enum { SETS = 32, WAYS = 8 };

typedef struct {
  Addr line;
  ULong number;
  ULong fetched_by;
  Bool written;
} Entry;

Addr recently_read[SHORTCUTS], recently_written[SHORTCUTS], stored_address[RECENT_STORES];
ULong fetched_by[SHORTCUTS], stored_source[RECENT_STORES];
// Each set is replaced first in, first out, since most hits never come here.
static Entry entries[SETS][WAYS];
static UInt oldest[SETS];
static Bool has_shortcuts;

static Entry *find(Addr line) {
  for (Entry *entry = entries[line % SETS]; entry < entries[line % SETS] + WAYS; entry++) {
    if (entry->line == line) return entry;
  }
  return NULL;
}

static void drop_shortcut(Addr *list, Addr line) {
  if (list[line % SHORTCUTS] == line) list[line % SHORTCUTS] = 0;
}

static void flush(Entry *entry, Bool keep) {
  entry->written = False;
  drop_shortcut(recently_written, entry->line);
  if (keep) return;
  drop_shortcut(recently_read, entry->line);
  *entry = (Entry){0};
}

static void forget_stores(Addr line) {
  Addr *first = &stored_address[(line << LINE_SHIFT) / 4 % RECENT_STORES];
  for (Addr *stored = first; stored < first + LINE_BYTES / 4; stored++) {
    if (*stored >> LINE_SHIFT == line) *stored = 0;
  }
}

Bool filter_absorbs(Addr line, ULong number, Bool is_store, ULong instruction) {
  Entry *entry = find(line);
  Bool hits = entry && (entry->written || !is_store);
  if (!entry) {
    entry = &entries[line % SETS][oldest[line % SETS]++ % WAYS];
    flush(entry, False);
    *entry = (Entry){line, number, instruction, False};
    forget_stores(line);
  }
  entry->written |= is_store;
  fetched_by[line % SHORTCUTS] = entry->fetched_by;
  return hits;
}

void filter_add_shortcuts(Addr line, Bool is_store) {
  has_shortcuts = True;
  recently_read[line % SHORTCUTS] = line;
  if (is_store) recently_written[line % SHORTCUTS] = line;
}

Bool filter_holds(Addr line) { return find(line) != NULL; }

void filter_flush(ULong number, Bool keep) {
  for (Entry *entry = entries[number % SETS]; entry < entries[number % SETS] + WAYS; entry++) {
    if (entry->number == number) flush(entry, keep);
  }
}

void filter_reset(void) {
  VG_(memset)(entries, 0, sizeof entries);
  if (!has_shortcuts) return;
  has_shortcuts = False;
  VG_(memset)(recently_read, 0, sizeof recently_read);
  VG_(memset)(recently_written, 0, sizeof recently_written);
}
