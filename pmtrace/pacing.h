// SPDX-License-Identifier: GPL-2.0-or-later
// Keeps threads abreast, as if each had a core. Valgrind alone runs one thread at a time for long
// turns. A lock would then go to the same thread thousands of times in a row, and the replay, which
// keeps that order, would run the threads one after another.
#ifndef PMTRACE_PACING_H
#define PMTRACE_PACING_H

#include "libvex_guest_amd64.h"
#include "threads.h"

// For a block of code that starts at or after `turn_ends`. If it gives 1, the block must not run.
UWord pacing_must_wait(VexGuestAMD64State *state, UWord synchronises);

void pacing_enter_call(Presence presence);
// The running thread is back in the program's code.
void pacing_resume(void);

#endif
