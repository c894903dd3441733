#ifndef ATHENA_MEMO_H
#define ATHENA_MEMO_H

#include <stdint.h>

// How many strips were left halfway, by `athena_leave_strip`. No entry changes while there are any.
extern uint32_t athena_strips_waiting;

// Unlocks the blocks of all entries, unless a strip is waiting.
void athena_memo_clear(void);

#endif
