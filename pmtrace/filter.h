// SPDX-License-Identifier: GPL-2.0-or-later
// A 16 KiB cache of the lines used last. An access that hits it would hit L1, so it is only counted
// as an instruction. A store hits only a line that has been written since it was flushed.
//
// Accesses look a line up by its address. Flushes name its number, which all its mappings share.
#ifndef PMTRACE_FILTER_H
#define PMTRACE_FILTER_H

#include "pub_tool_basics.h"

enum { SHORTCUTS = 4096, RECENT_STORES = 1024 };

// Direct-mapped lists of some lines that would hit. The instrumented code looks here first.
extern Addr recently_read[SHORTCUTS], recently_written[SHORTCUTS];
// Beside each line of `recently_read`, the instruction that brought it in.
extern ULong fetched_by[SHORTCUTS];
// The last store to each 4 bytes of a page, of any page, and the source of its value. An entry is
// dropped when its line comes in again.
extern Addr stored_address[RECENT_STORES];
extern ULong stored_source[RECENT_STORES];

// Whether the access hits. Afterwards a like one will.
Bool filter_absorbs(Addr line, ULong number, Bool is_store, ULong instruction);
// For a line that it has just absorbed. Accesses that take a shortcut tell nobody.
void filter_add_shortcuts(Addr line, Bool is_store);
Bool filter_holds(Addr line);
// The next store to the line misses. Unless it is kept, so does the next load.
void filter_flush(ULong number, Bool keep);
void filter_reset(void);

#endif
