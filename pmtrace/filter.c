// SPDX-License-Identifier: GPL-2.0-or-later
#include "filter.h"

#include "pub_tool_libcbase.h"

enum { SETS = 32, WAYS = 8 };

typedef struct {
  Addr line;
  Bool written;
} Entry;

Addr recently_read[SHORTCUTS], recently_written[SHORTCUTS];
// Each set is replaced first in, first out, since most hits never come here.
static Entry entries[SETS][WAYS];
static UInt oldest[SETS];

static Entry *find(Addr line) {
  for (Entry *entry = entries[line % SETS]; entry < entries[line % SETS] + WAYS; entry++) {
    if (entry->line == line) return entry;
  }
  return NULL;
}

static void drop_shortcut(Addr *list, Addr line) {
  if (list[line % SHORTCUTS] == line) list[line % SHORTCUTS] = 0;
}

Bool filter_absorbs(Addr line, Bool is_store) {
  Entry *entry = find(line);
  Bool hits = entry && (entry->written || !is_store);
  if (!entry) {
    entry = &entries[line % SETS][oldest[line % SETS]++ % WAYS];
    filter_forget(entry->line);
    *entry = (Entry){line, False};
  }
  entry->written |= is_store;
  recently_read[line % SHORTCUTS] = line;
  if (entry->written) recently_written[line % SHORTCUTS] = line;
  return hits;
}

void filter_clean(Addr line) {
  Entry *entry = find(line);
  if (entry) entry->written = False;
  drop_shortcut(recently_written, line);
}

void filter_forget(Addr line) {
  Entry *entry = find(line);
  if (entry) *entry = (Entry){0, False};
  drop_shortcut(recently_read, line);
  drop_shortcut(recently_written, line);
}

void filter_reset(void) {
  VG_(memset)(entries, 0, sizeof entries);
  VG_(memset)(recently_read, 0, sizeof recently_read);
  VG_(memset)(recently_written, 0, sizeof recently_written);
}
