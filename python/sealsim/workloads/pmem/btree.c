// Inserts into a persistent B-tree of order 8.
// small: 40 256 10
// default: 2000 1024 1000
// large: 50000 1024 5000
#include "common.h"

enum { ORDER = 8, MIDDLE = ORDER / 2 - 1 };

typedef struct {
  uint64_t key;
  PMEMoid value;
} Item;

typedef struct {
  int count;
  Item items[ORDER - 1];
  PMEMoid children[ORDER];
} Node;

static int position(const Node *node, uint64_t key) {
  int index = 0;
  while (index < node->count && node->items[index].key < key) index++;
  return index;
}

static PMEMoid find(uint64_t key) {
  for (Node *node = at(*(PMEMoid *)root); node;) {
    int index = position(node, key);
    if (index < node->count && node->items[index].key == key) return node->items[index].value;
    node = at(node->children[index]);
  }
  return OID_NULL;
}

// `right` is the subtree of the keys just above the item's.
static void place(Node *node, int index, Item item, PMEMoid right) {
  SNAPSHOT(*node);
  for (int i = node->count++; i > index; i--) {
    node->items[i] = node->items[i - 1];
    node->children[i + 1] = node->children[i];
  }
  node->items[index] = item;
  node->children[index + 1] = right;
}

static void split_child(Node *parent, int index) {
  PMEMoid sibling = pmemobj_tx_zalloc(sizeof(Node), 0);
  Node *left = at(parent->children[index]), *right = at(sibling);
  right->count = MIDDLE;
  memcpy(right->items, left->items + MIDDLE + 1, MIDDLE * sizeof(Item));
  memcpy(right->children, left->children + MIDDLE + 1, (MIDDLE + 1) * sizeof(PMEMoid));
  SNAPSHOT(left->count);
  left->count = MIDDLE;
  place(parent, index, left->items[MIDDLE], sibling);
}

static bool is_full(const Node *node) { return node->count == ORDER - 1; }

// Splits full nodes on the way down, so that each split finds room in its parent.
static void insert(uint64_t number) {
  PMEMoid *top = root;
  if (OID_IS_NULL(*top) || is_full(at(*top))) {
    PMEMoid above = pmemobj_tx_zalloc(sizeof(Node), 0);
    ((Node *)at(above))->children[0] = *top;
    SNAPSHOT(*top);
    *top = above;
  }
  uint64_t key = key_of(number);
  Node *node = at(*top);
  for (Node *child; (child = at(node->children[position(node, key)]));) {
    if (is_full(child)) {
      split_child(node, position(node, key));
    } else {
      node = child;
    }
  }
  place(node, position(node, key), (Item){key, new_value(number)}, OID_NULL);
}

static void transaction(uint64_t number) { transact(insert, number); }

static bool check(void) { return holds_all(find); }

int main(int argc, char **argv) {
  return run(argc, argv, (Workload){sizeof(PMEMoid), NULL, transaction, check});
}
