// A floating-point multilayer perceptron, as the FANN library runs them, for ATHENA.

// The paper gives only the size, 274 KB. These widths are chosen to fill it.
#define INPUTS 128
#define WIDEST 256
#define MODEL_BYTES (4 * (129 * 256 + 257 * 134 + 135 * 20))
#define ARENA_BYTES (3 * 4 * WIDEST)

#include "inference.h"

static const int WIDTHS[] = {INPUTS, WIDEST, 134, 20};

static void generate_floats(float *to, int count, uint32_t state, float scale) {
  float piece[64];
  for (int done = 0; done < count; done += COUNT(piece)) {
    for (unsigned i = 0; i < COUNT(piece); i++) piece[i] = (int32_t)next_random(&state) * scale;
    int size = count - done < (int)COUNT(piece) ? count - done : (int)COUNT(piece);
    memcpy(to + done, piece, size * sizeof *piece);
  }
}

static void generate_model(void *model) { generate_floats(model, MODEL_BYTES / 4, 1, 0x1p-33f); }
static void generate_input(void *arena) { generate_floats(arena, INPUTS, 2, 0x1p-31f); }

// Each neuron has a bias and then its weights. The fused multiply-add rounds the same everywhere.
static uint32_t infer(const void *model, void *arena) {
  const float *weights = model, *in = arena;
  for (unsigned layer = 1; layer < COUNT(WIDTHS); layer++) {
    float *out = (float *)arena + WIDEST * (1 + layer % 2);
    for (int neuron = 0; neuron < WIDTHS[layer]; neuron++, weights += WIDTHS[layer - 1]) {
      float sum = *weights++;
      for (int i = 0; i < WIDTHS[layer - 1]; i++) sum = __builtin_fmaf(weights[i], in[i], sum);
      out[neuron] = sum / (1 + __builtin_fabsf(sum));  // Elliott's sigmoid.
    }
    in = out;
  }
  uint32_t hash = 0;
  for (int i = 0; i < WIDTHS[COUNT(WIDTHS) - 1]; i++)
    hash = hash_word(hash, (int32_t)(in[i] * 0x1p30f));
  return hash;
}
