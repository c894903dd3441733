// A YCSB-style store: Zipfian reads and updates of records in place, 80% of them updates.
// small: 40 256 10
// default: 2000 1024 1000
// large: 50000 1024 5000
#include <math.h>

#include "common.h"

// YCSB's default skew.
static const double THETA = 0.99, UPDATE_SHARE = 0.8;

static uint64_t records;
static double *cumulative;
// What each record must hold.
static uint8_t *stamps;
static bool reads_right = true;

static uint8_t *record(uint64_t index) { return at(((PMEMoid *)at(*(PMEMoid *)root))[index]); }

static void load(void) {
  records = transactions;
  cumulative = calloc(records, sizeof *cumulative);
  stamps = calloc(records, 1);
  pmemobj_zalloc(pool, root, records * sizeof(PMEMoid), 0);
  PMEMoid *index = at(*(PMEMoid *)root);
  for (uint64_t rank = 0; rank < records; rank++) {
    pmemobj_zalloc(pool, &index[rank], value_bytes, 0);
    cumulative[rank] = (rank ? cumulative[rank - 1] : 0) + pow(rank + 1, -THETA);
  }
}

// Popular records are scattered over the table.
static uint64_t choose(uint64_t number) {
  double target = uniform(2 * number) * cumulative[records - 1];
  uint64_t low = 0, high = records - 1;
  while (low < high) {
    uint64_t middle = (low + high) / 2;
    if (cumulative[middle] < target) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return scramble(low) % records;
}

static void operate(uint64_t number) {
  uint64_t index = choose(number);
  if (uniform(2 * number + 1) >= UPDATE_SHARE) {
    reads_right &= holds(record(index), stamps[index]);
    return;
  }
  pmemobj_tx_add_range_direct(record(index), value_bytes);
  memset(record(index), stamps[index] = number, value_bytes);
}

static void transaction(uint64_t number) { transact(operate, number); }

static bool check(void) {
  for (uint64_t i = 0; i < records; i++) reads_right &= holds(record(i), stamps[i]);
  return reads_right;
}

int main(int argc, char **argv) {
  return run(argc, argv, (Workload){sizeof(PMEMoid), load, transaction, check});
}
