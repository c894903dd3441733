// An ordinary PMDK program, which knows nothing of sealsim.
#include <libpmemobj.h>
#include <stdio.h>

int main(int argc, char **argv) {
  PMEMobjpool *pool = argc == 2 ? pmemobj_create(argv[1], "", PMEMOBJ_MIN_POOL, 0600) : NULL;
  if (!pool) return 1;
  long *count = pmemobj_direct(pmemobj_root(pool, sizeof *count));
  while (*count < 10) {
    TX_BEGIN(pool) {
      pmemobj_tx_add_range_direct(count, sizeof *count);
      ++*count;
    }
    TX_END
  }
  printf("counted to %ld\n", *count);
  pmemobj_close(pool);
}
