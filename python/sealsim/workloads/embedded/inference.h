// What the five networks share: generated weights, arguments, and the measured region.
//
// As in ATHENA's evaluation (section 6.3.1), the model is off chip, activations are on chip, and
// the measured inference starts with an empty mapping region. Arguments change that:
//   inferences=N          measure N inferences
//   warm=1                run one more first, and keep what it leaves in the region
//   activations=off-chip  put the activations on the heap
//   model=on-chip         put the model on the stack
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#if __has_include(<athena_measure.h>)
#include <athena.h>
#include <athena_measure.h>
#else  // Any C compiler can then check the result.
#define athena_flush()
#define athena_measure_begin()
#define athena_measure_end()
#endif

#define COUNT(array) (sizeof(array) / sizeof *(array))

// A workload defines MODEL_BYTES, ARENA_BYTES and these. `infer` gives a hash of its outputs.
static void generate_model(void *model);
static uint32_t infer(const void *model, void *arena);
static void generate_input(void *arena);

static uint32_t next_random(uint32_t *state) {
  *state ^= *state << 13;
  *state ^= *state >> 17;
  return *state ^= *state << 5;
}

static uint32_t hash_word(uint32_t hash, uint32_t word) { return (hash ^ word) * 16777619u; }

static uint32_t off_chip_model[(MODEL_BYTES + 3) / 4];

int main(int argc, char **argv) {
  uint32_t on_chip_model[COUNT(off_chip_model)], on_chip_arena[ARENA_BYTES / 4];
  void *model = off_chip_model, *arena = on_chip_arena;
  int inferences = 1, warm = 0;
  for (int i = 1; i < argc; i++) {
    if (strncmp(argv[i], "inferences=", 11) == 0 && atoi(argv[i] + 11) > 0) {
      inferences = atoi(argv[i] + 11);
    } else if (strcmp(argv[i], "warm=1") == 0) {
      warm = 1;
    } else if (strcmp(argv[i], "activations=off-chip") == 0) {
      arena = malloc(ARENA_BYTES);
    } else if (strcmp(argv[i], "model=on-chip") == 0) {
      model = on_chip_model;
    } else {
      fprintf(stderr, "unknown argument %s\n", argv[i]);
      return 2;
    }
  }
  generate_model(model);
  generate_input(arena);
  athena_flush();
  uint32_t first = warm ? infer(model, arena) : 0, last = 0;
  athena_measure_begin();
  for (int i = 0; i < inferences; i++) {
    last = infer(model, arena);
    if (i == 0 && !warm) first = last;
  }
  athena_measure_end();
  printf("%lu bytes of model, output %08lx\n", (unsigned long)MODEL_BYTES, (unsigned long)last);
  return first != last;
}
