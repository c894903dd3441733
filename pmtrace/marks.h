// SPDX-License-Identifier: GPL-2.0-or-later
// What says which part of a run to measure: the program's own marks, and the functions named.
#ifndef PMTRACE_MARKS_H
#define PMTRACE_MARKS_H

#include "threads.h"

// Measuring starts when the first is called, or when the second returns.
extern const HChar *first_function, *skipped_function;

// What a call of a function means.
typedef enum { NO_ROLE = -1, FIRST_FUNCTION = WATCHED_FUNCTIONS } Role;

// A return that leaves the stack pointer above this may end a watched function.
extern Addr lowest_frame;

// Of the function that starts at an address: a Role, or one of Watched.
Int marks_role_at(Addr address);
// The running thread has changed.
void marks_resume(void);

// For the instrumented code.
void marks_request(const UWord *arguments);
void marks_call(UWord role, Addr stack, UWord ahead);
void marks_return(Addr stack);

#endif
