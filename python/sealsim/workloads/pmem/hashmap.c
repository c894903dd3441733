// Inserts into a persistent hash table with chaining.
// small: 40 256 10
// default: 2000 1024 1000
// large: 50000 1024 5000
#include "common.h"

typedef struct {
  uint64_t key;
  PMEMoid value, next;
} Entry;

typedef struct {
  uint64_t count, buckets;
  PMEMoid heads;
} Table;

static PMEMoid *bucket(uint64_t key) {
  Table *table = root;
  return (PMEMoid *)at(table->heads) + key % table->buckets;
}

static void load(void) {
  Table *table = root;
  table->buckets = transactions;
  pmemobj_zalloc(pool, &table->heads, table->buckets * sizeof(PMEMoid), 0);
  pmemobj_persist(pool, table, sizeof *table);
}

static PMEMoid find(uint64_t key) {
  for (Entry *entry = at(*bucket(key)); entry; entry = at(entry->next)) {
    if (entry->key == key) return entry->value;
  }
  return OID_NULL;
}

static void insert(uint64_t number) {
  Table *table = root;
  uint64_t key = key_of(number);
  if (!OID_IS_NULL(find(key))) return;
  PMEMoid *head = bucket(key), entry = pmemobj_tx_alloc(sizeof(Entry), 0);
  *(Entry *)at(entry) = (Entry){key, new_value(number), *head};
  SNAPSHOT(*head);
  *head = entry;
  SNAPSHOT(table->count);
  table->count++;
}

static void transaction(uint64_t number) { transact(insert, number); }

static bool check(void) { return ((Table *)root)->count == transactions && holds_all(find); }

int main(int argc, char **argv) {
  return run(argc, argv, (Workload){sizeof(Table), load, transaction, check});
}
