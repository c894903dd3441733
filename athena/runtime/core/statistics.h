// Counts of the rare events. Nothing is counted on a hit.
#ifndef ATHENA_STATISTICS_H
#define ATHENA_STATISTICS_H

#include <stdint.h>

extern struct athena_statistics {
  uint32_t blocks_fetched;
  uint32_t blocks_written;
  uint32_t blocks_ciphered;  // A block that was never written is fetched with no decryption.
  uint32_t pad_sets;         // Misses in DAES's cache.
  uint32_t faults;           // MST's.
  uint32_t emulated_accesses;
} athena_statistics;

#endif
