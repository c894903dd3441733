// SPDX-License-Identifier: GPL-2.0-or-later
// Finds what orders threads. A read waits for the write whose value it gets, so locks, barriers and
// flags order the replay, however they are built.
#ifndef PMTRACE_ORDER_H
#define PMTRACE_ORDER_H

#include "pages.h"

typedef enum { READS = 1, WRITES = 2, ATOMIC = READS | WRITES } Use;

// For an access within one line. Tells whether threads have passed that line between them, so that
// the access may not hit.
Bool order_access(const Page *page, Addr address, ULong size, Use use, ULong ahead);

// For system calls that could tell another thread something, or learn something from one.
void order_send(void);
void order_receive(void);

#endif
