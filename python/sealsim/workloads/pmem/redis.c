// A Redis-style store: parses a SET and a GET of string keys in each transaction.
// small: 40 256 10
// default: 2000 1024 1000
// large: 50000 1024 5000
#include "common.h"

enum { KEY_BYTES = 32 };

typedef struct {
  char key[KEY_BYTES];
  PMEMoid value, next;
} Entry;

typedef struct {
  const char *text;
  size_t length;
} Word;

static char request[MAX_BYTES + 128], reply[MAX_BYTES + 32];
// For each key, 1 more than the number of the transaction that last set it.
static uint64_t *last_set;
static bool replies_right = true;

// The link that leads to the key's entry, or the null link at the end of its chain.
static PMEMoid *lookup(Word key) {
  uint64_t hash = 0;
  for (size_t i = 0; i < key.length; i++) hash = hash * 31 + key.text[i];
  PMEMoid *link = (PMEMoid *)at(*(PMEMoid *)root) + scramble(hash) % transactions;
  for (Entry *entry; (entry = at(*link)); link = &entry->next) {
    if (!strncmp(entry->key, key.text, key.length) && !entry->key[key.length]) break;
  }
  return link;
}

static void set(Word key, Word value) {
  PMEMoid *link = lookup(key);
  if (OID_IS_NULL(*link)) {
    SNAPSHOT(*link);
    *link = pmemobj_tx_zalloc(sizeof(Entry), 0);
    memcpy(((Entry *)at(*link))->key, key.text, key.length);
  }
  Entry *entry = at(*link);
  SNAPSHOT(entry->value);
  pmemobj_tx_free(entry->value);
  entry->value = pmemobj_tx_alloc(value.length, 0);
  memcpy(at(entry->value), value.text, value.length);
  strcpy(reply, "+OK\r\n");
}

static void get(Word key) {
  Entry *entry = at(*lookup(key));
  int header = sprintf(reply, "$%ld\r\n", entry ? (long)value_bytes : -1);
  if (entry) memcpy(reply + header, at(entry->value), value_bytes);
}

// A request is an array of strings, each after its length.
static void serve(uint64_t unused) {
  (void)unused;
  Word words[3] = {0};
  char *next;
  for (long i = 0, count = strtol(request + 1, &next, 10); i < count; i++) {
    words[i].length = strtol(next + 3, &next, 10);
    words[i].text = next + 2;
    next += 2 + words[i].length;
  }
  if (words[2].text) {
    set(words[1], words[2]);
  } else {
    get(words[1]);
  }
}

// A power law: a fifth of the keys get two thirds of the requests.
static uint64_t choose(uint64_t draw) {
  double x = uniform(draw);
  return x * x * x * x * transactions;
}

static bool gets_last_value(uint64_t key) {
  sprintf(request, "*2\r\n$3\r\nGET\r\n$12\r\nkey:%08lu\r\n", key);
  serve(0);
  return last_set[key] ? holds(strchr(reply, '\n') + 1, last_set[key]) : reply[1] == '-';
}

static void load(void) {
  last_set = calloc(transactions, sizeof *last_set);
  pmemobj_zalloc(pool, root, transactions * sizeof(PMEMoid), 0);
}

static void transaction(uint64_t number) {
  uint64_t key = choose(2 * number);
  last_set[key] = number + 1;
  int header =
      sprintf(request, "*3\r\n$3\r\nSET\r\n$12\r\nkey:%08lu\r\n$%lu\r\n", key, value_bytes);
  memset(request + header, (uint8_t)last_set[key], value_bytes);
  transact(serve, number);
  replies_right &= gets_last_value(choose(2 * number + 1));
}

static bool check(void) {
  for (uint64_t key = 0; key < transactions; key++) replies_right &= gets_last_value(key);
  return replies_right;
}

int main(int argc, char **argv) {
  return run(argc, argv, (Workload){sizeof(PMEMoid), load, transaction, check});
}
