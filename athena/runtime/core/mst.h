#ifndef ATHENA_MST_H
#define ATHENA_MST_H

#include <stdint.h>

// The off-chip directory has a record for each block. Its first word is what to add to the block's
// addresses to reach their plaintext, and the MPU lets it be read only while that is true.
extern char __athena_directory[], __athena_counters[];

// Maps the block whose record could not be read, and opens a window on that record.
void athena_mst_serve(uintptr_t record);

#endif
