// Makes LINKS loads of cold lines. Its argument chooses how each address comes about. With a
// second, a child makes them.
#include <sealsim_roi.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NODES = 1 << 12, LINKS = 1000 };
static struct node {
  long key;
  struct node *next;
  char rest[48];
} nodes[NODES] __attribute__((aligned(64)));

static unsigned after(unsigned index) { return (index * 12345 + 7) % NODES; }

int main(int argc, char **argv) {
  for (unsigned i = 0; i < NODES; i++) nodes[i] = (struct node){1, &nodes[after(i)], {0}};
  int how = strchr("pksfi", *argv[1])[0];
  struct node *at = nodes, *volatile spilled = nodes;
  volatile long sum = 0;
  int status = 0;
  // The list's start comes from a load, late in the parent.
  at = spilled->next;
  if (argc > 2 && fork()) exit(wait(&status) < 0 || status);
  SEALSIM_TRACE_BEGIN();
  if (argc > 2) SEALSIM_ROI_BEGIN();
  for (unsigned i = 0, index = 0; i < LINKS; i++, index = after(index)) {
    if (how == 'p') at = at->next;
    // Only the key's load misses.
    if (how == 'k') sum = *(volatile long *)&at->key, at = *(struct node *volatile *)&at->next;
    if (how == 's') spilled = spilled->next;
    if (how == 'f') {
      struct node *next = &nodes[after(index)];
      __asm__("cmpq $0, %1; cmove %2, %0" : "+r"(next) : "m"(at->key), "r"(nodes) : "cc");
      at = next;
    }
    if (how == 'i') sum = nodes[index].key;
  }
  if (argc > 2) SEALSIM_ROI_END();
  return !at || sum < 0;
}
