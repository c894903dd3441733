// Lets the host tell whether anything but the runtime wrote to protected RAM, as code can while the
// MPU is off, even if it then turns the MPU on again.
#ifndef BOARD_AUDIT_H
#define BOARD_AUDIT_H

#include "core/blocks.h"

// What the words of protected RAM add up to after a flush, if only the runtime wrote them.
extern uint32_t audit_sum;

// count.S calls this before each write-back, with the arena open. No branch depends on data.
void audit_write(const athena_block *ciphertext, uintptr_t base);

#endif
