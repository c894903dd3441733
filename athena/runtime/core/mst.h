#ifndef ATHENA_MST_H
#define ATHENA_MST_H

#include <stdint.h>

// The off-chip directory has a record for each block. Its first two words are both what to add to
// the block's addresses to reach their plaintext. The MPU lets it be read only while that is true.
extern char __athena_directory[];

// Writes the record of a block that is mapped at `plaintext`, and opens a window on it.
void athena_mst_grant(uintptr_t base, uintptr_t plaintext);
void athena_mst_revoke(uintptr_t base);

#endif
