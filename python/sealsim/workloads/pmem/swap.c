// Swaps two adjacent persistent arrays in each transaction.
// small: 40 256 10
// default: 2000 1024 1000
// large: 50000 1024 5000
#include "common.h"

static uint8_t *array(int which) { return (uint8_t *)at(*(PMEMoid *)root) + which * value_bytes; }

static void load(void) {
  pmemobj_zalloc(pool, root, 2 * value_bytes, 0);
  pmemobj_memset_persist(pool, array(1), 1, value_bytes);
}

static void swap(uint64_t unused) {
  (void)unused;
  static uint8_t held[MAX_BYTES];
  pmemobj_tx_add_range_direct(array(0), value_bytes);
  pmemobj_tx_add_range_direct(array(1), value_bytes);
  memcpy(held, array(0), value_bytes);
  memcpy(array(0), array(1), value_bytes);
  memcpy(array(1), held, value_bytes);
}

static void transaction(uint64_t number) { transact(swap, number); }

static bool check(void) {
  return holds(array(0), transactions % 2) && holds(array(1), 1 - transactions % 2);
}

int main(int argc, char **argv) {
  return run(argc, argv, (Workload){sizeof(PMEMoid), load, transaction, check});
}
