// What the persistent-memory workloads share. Each takes: TRANSACTIONS BYTES WARM-UP-TRANSACTIONS.
#ifndef SEALSIM_PMEM_COMMON_H
#define SEALSIM_PMEM_COMMON_H

#include <libpmemobj.h>
#include <sealsim_roi.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_BYTES = 65536, MAX_TRANSACTIONS = 10000000 };

typedef struct {
  size_t root_bytes;
  // Runs before the trace begins.
  void (*load)(void);
  void (*transaction)(uint64_t number);
  bool (*check)(void);
} Workload;

static PMEMobjpool *pool;
static void *root;
// The size of a transaction's value, and the transactions in all, warm-up included.
static uint64_t value_bytes, transactions;
static uint64_t seed;

// SplitMix64's output function, which gives distinct numbers distinct results.
static inline uint64_t scramble(uint64_t x) {
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return x ^ x >> 31;
}

static inline uint64_t key_of(uint64_t number) { return scramble((seed << 40) + number + 1); }

static inline double uniform(uint64_t number) { return (key_of(number) >> 11) * 0x1p-53; }

static inline void *at(PMEMoid object) { return pmemobj_direct(object); }

// Puts a field or an object in the undo log, before it is changed.
#define SNAPSHOT(lvalue) pmemobj_tx_add_range_direct(&(lvalue), sizeof(lvalue))

static inline PMEMoid new_value(uint64_t stamp) {
  PMEMoid value = pmemobj_tx_alloc(value_bytes, 0);
  memset(at(value), (uint8_t)stamp, value_bytes);
  return value;
}

static inline bool holds(const void *value, uint64_t stamp) {
  const uint8_t *bytes = value;
  return bytes && bytes[0] == (uint8_t)stamp && !memcmp(bytes, bytes + 1, value_bytes - 1);
}

// The check of a map into which transaction n put `new_value(n)` under `key_of(n)`.
static inline bool holds_all(PMEMoid (*find)(uint64_t key)) {
  for (uint64_t n = 0; n < transactions; n++) {
    if (!holds(at(find(key_of(n))), n)) return false;
  }
  return OID_IS_NULL(find(key_of(transactions)));
}

static inline uint64_t argument(char **argv, int index, uint64_t least, uint64_t most) {
  char *end;
  uint64_t value = strtoull(argv[index], &end, 10);
  if (end != argv[index] && !*end && value >= least && value <= most) return value;
  fprintf(stderr, "argument %d must be a whole number from %lu to %lu\n", index, least, most);
  exit(2);
}

static inline void open_pool(size_t root_bytes) {
  size_t bytes = 4 * PMEMOBJ_MIN_POOL + transactions * (value_bytes * 3 / 2 + 512);
  char path[32];
  snprintf(path, sizeof path, "pool-%08x", (unsigned)getpid());
  if (!(pool = pmemobj_create(path, "sealsim", bytes, 0600))) {
    fprintf(stderr, "cannot create the pool: %s\n", pmemobj_errormsg());
    exit(2);
  }
  unlink(path);
  root = at(pmemobj_root(pool, root_bytes));
}

static inline void transact(void (*body)(uint64_t number), uint64_t number) {
  TX_BEGIN(pool) { body(number); }
  TX_ONABORT {
    fprintf(stderr, "a transaction failed: %s\n", pmemobj_errormsg());
    exit(1);
  }
  TX_END
}

static inline int run(int argc, char **argv, Workload workload) {
  if (argc < 2 || argc > 4) {
    fprintf(stderr, "arguments: TRANSACTIONS [BYTES [WARM-UP-TRANSACTIONS]]\n");
    return 2;
  }
  uint64_t warm_up = argc > 3 ? argument(argv, 3, 0, MAX_TRANSACTIONS) : 0;
  transactions = warm_up + argument(argv, 1, 1, MAX_TRANSACTIONS);
  value_bytes = argc > 2 ? argument(argv, 2, 8, MAX_BYTES) : 1024;
  const char *core = getenv("SEALSIM_CORE");
  seed = core ? strtoull(core, NULL, 10) : 0;
  open_pool(workload.root_bytes);
  if (workload.load) workload.load();

  SEALSIM_TRACE_BEGIN();
  for (uint64_t n = 0; n < transactions; n++) {
    if (n == warm_up) SEALSIM_ROI_BEGIN();
    workload.transaction(n);
  }
  SEALSIM_ROI_END();

  bool right = workload.check();
  printf("%lu transactions of %lu bytes: %s\n", transactions - warm_up, value_bytes,
         right ? "correct" : "WRONG");
  pmemobj_close(pool);
  return !right;
}

#endif
