// Runs an int8 network. The workload first defines INPUT, LAYERS, TENSOR_BYTES and MODEL_BYTES.
// Tensor 0 is the input, and no layer overwrites it.
#define TENSORS 4
#define SCRATCH_BYTES 4096
#define ARENA_BYTES (TENSORS * TENSOR_BYTES + SCRATCH_BYTES)

#include <assert.h>

#include "inference.h"

static int layer_bytes(const struct layer *layer, struct shape in) {
  int weights = fan_in(layer, in);
  return weights ? output_shape(layer, in).channels * (sizeof(struct channel) + weights) : 0;
}

static void generate_bytes(void *to, int count, uint32_t *state) {
  uint32_t piece[64];
  for (int done = 0; done < count; done += sizeof piece) {
    for (unsigned i = 0; i < COUNT(piece); i++) piece[i] = next_random(state);
    int size = count - done < (int)sizeof piece ? count - done : (int)sizeof piece;
    memcpy((char *)to + done, piece, size);
  }
}

static void generate_input(void *arena) {
  uint32_t state = 2;
  generate_bytes(arena, INPUT.height * INPUT.width * INPUT.channels, &state);
}

// Scales keep the activations spread over their range, so that every weight affects the result.
static void generate_model(void *model) {
  struct shape shapes[TENSORS] = {INPUT};
  char *next = model;
  uint32_t state = 1;
  for (const struct layer *layer = LAYERS; layer != LAYERS + COUNT(LAYERS); layer++) {
    struct shape in = shapes[layer->from];
    int outputs = (shapes[layer->to] = output_shape(layer, in)).channels, root = 1;
    if (!fan_in(layer, in)) continue;
    while (root * root < fan_in(layer, in)) root++;
    struct channel *channels = (struct channel *)next;
    for (int o = 0; o < outputs; o++) {
      channels[o].bias = (int32_t)(next_random(&state) % 2048) - 1024;
      channels[o].multiplier = UINT32_MAX / (root * (32 + next_random(&state) % 16));
    }
    generate_bytes(channels + outputs, outputs * fan_in(layer, in), &state);
    next += layer_bytes(layer, in);
  }
  // Table 6.1 gives the sizes of model files. Bytes that inference never reads stand for the part
  // of a file that describes its graph.
  int rest = MODEL_BYTES - (next - (char *)model);
  assert(rest >= 0);
  generate_bytes(next, rest, &state);
}

static uint32_t infer(const void *model, void *arena) {
  struct shape shapes[TENSORS] = {INPUT};
  packed *scratch = (packed *)((char *)arena + TENSORS * TENSOR_BYTES);
  const char *next = model;
  uint32_t hash = 0;
  for (const struct layer *layer = LAYERS; layer != LAYERS + COUNT(LAYERS); layer++) {
    const struct channel *channels = (const struct channel *)next;
    const int8_t *in = (int8_t *)arena + layer->from * TENSOR_BYTES;
    int8_t *out = (int8_t *)arena + layer->to * TENSOR_BYTES;
    struct shape shape = shapes[layer->from];
    struct shape result = shapes[layer->to] = output_shape(layer, shape);
    if (layer->kind == CONVOLUTION) convolve(layer, channels, shape, in, out, scratch);
    if (layer->kind == DEPTHWISE) depthwise(layer, channels, shape, in, out, scratch);
    if (layer->kind == DENSE)
      dense(channels, result.channels, fan_in(layer, shape), in, out, scratch);
    if (layer->kind == ADD) add(shape, in, out);
    if (layer->kind == AVERAGE) average(shape, in, out);
    next += layer_bytes(layer, shape);
    // The classes alone are too few to show an error, so one pixel of each layer is hashed.
    for (int i = 0; i < result.channels; i++) hash = hash_word(hash, out[i]);
  }
  return hash;
}
