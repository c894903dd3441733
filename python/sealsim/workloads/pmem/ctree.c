// Inserts into a persistent crit-bit tree.
// small: 40 256 10
// default: 2000 1024 1000
// large: 50000 1024 5000
#include "common.h"

// A link leads to a value, and then has its key, or to a branch.
typedef struct {
  uint64_t key;
  bool to_branch;
  PMEMoid target;
} Link;

typedef struct {
  int bit;
  Link sides[2];
} Branch;

// Follows the key through the branches on bits above `floor`.
static Link *descend(uint64_t key, int floor) {
  Link *link = root;
  while (link->to_branch) {
    Branch *branch = at(link->target);
    if (branch->bit < floor) break;
    link = &branch->sides[key >> branch->bit & 1];
  }
  return link;
}

static PMEMoid find(uint64_t key) {
  Link *leaf = descend(key, 0);
  return leaf->key == key ? leaf->target : OID_NULL;
}

static void insert(uint64_t number) {
  uint64_t key = key_of(number);
  Link added = {key, false, new_value(number)}, *link = descend(key, 0);
  if (!OID_IS_NULL(link->target)) {
    int bit = 63 - __builtin_clzll(link->key ^ key), side = key >> bit & 1;
    link = descend(key, bit);
    PMEMoid object = pmemobj_tx_alloc(sizeof(Branch), 0);
    Branch *branch = at(object);
    branch->bit = bit;
    branch->sides[side] = added;
    branch->sides[!side] = *link;
    added = (Link){0, true, object};
  }
  SNAPSHOT(*link);
  *link = added;
}

static void transaction(uint64_t number) { transact(insert, number); }

static bool check(void) { return holds_all(find); }

int main(int argc, char **argv) {
  return run(argc, argv, (Workload){sizeof(Link), NULL, transaction, check});
}
