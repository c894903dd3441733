// Inserts into a persistent red-black tree.
// small: 40 256 10
// default: 2000 1024 1000
// large: 50000 1024 5000
#include "common.h"

enum { MAX_DEPTH = 64 };

typedef struct {
  uint64_t key;
  bool red;
  PMEMoid value, children[2];
} Node;

static PMEMoid find(uint64_t key) {
  Node *node = at(*(PMEMoid *)root);
  while (node && node->key != key) node = at(node->children[key > node->key]);
  return node ? node->value : OID_NULL;
}

static bool is_red(const Node *node) { return node && node->red; }

static void paint(Node *node, bool red) {
  if (node->red == red) return;
  SNAPSHOT(node->red);
  node->red = red;
}

static void relink(PMEMoid *link, PMEMoid target) {
  SNAPSHOT(*link);
  *link = target;
}

// Lifts the child on `side` into its parent's place.
static void rotate(PMEMoid *link, int side) {
  PMEMoid parent = *link, *down = &((Node *)at(parent))->children[side], child = *down;
  PMEMoid *inner = &((Node *)at(child))->children[!side];
  relink(down, *inner);
  relink(inner, parent);
  relink(link, child);
}

// `path` holds the links from the root to a red node.
static void rebalance(PMEMoid **path, int depth) {
  for (; depth >= 2 && is_red(at(*path[depth - 1])); depth -= 2) {
    Node *parent = at(*path[depth - 1]), *grandparent = at(*path[depth - 2]);
    int side = path[depth - 1] == &grandparent->children[1];
    Node *uncle = at(grandparent->children[!side]);
    paint(grandparent, true);
    if (!is_red(uncle)) {
      if (path[depth] != &parent->children[side]) rotate(path[depth - 1], !side);
      rotate(path[depth - 2], side);
      paint(at(*path[depth - 2]), false);
      break;
    }
    paint(parent, false);
    paint(uncle, false);
  }
  paint(at(*path[0]), false);
}

static void insert(uint64_t number) {
  uint64_t key = key_of(number);
  PMEMoid *path[MAX_DEPTH] = {root};
  int depth = 0;
  for (Node *node; (node = at(*path[depth]));) path[++depth] = &node->children[key > node->key];
  PMEMoid added = pmemobj_tx_alloc(sizeof(Node), 0);
  *(Node *)at(added) = (Node){.key = key, .red = true, .value = new_value(number)};
  relink(path[depth], added);
  rebalance(path, depth);
}

static void transaction(uint64_t number) { transact(insert, number); }

// Negative if the subtree breaks a rule of red-black trees.
static int black_height(const Node *node) {
  if (!node) return 0;
  const Node *left = at(node->children[0]), *right = at(node->children[1]);
  int height = black_height(left);
  bool two_reds = node->red && (is_red(left) || is_red(right));
  return height < 0 || height != black_height(right) || two_reds ? -1 : height + !node->red;
}

static bool check(void) { return black_height(at(*(PMEMoid *)root)) > 0 && holds_all(find); }

int main(int argc, char **argv) {
  return run(argc, argv, (Workload){sizeof(PMEMoid), NULL, transaction, check});
}
