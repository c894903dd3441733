// Image classification: MLPerf Tiny's int8 ResNet-8 on 32 by 32 pixels, for ATHENA.
#include "layers.h"

#define CONVOLVE(from, to, outputs, kernel, stride) \
  {CONVOLUTION, from, to, outputs, kernel, kernel, stride}
#define SUM(from, to) {ADD, from, to, 0, 0, 0, 0}

static const struct shape INPUT = {32, 32, 3};
// clang-format off
static const struct layer LAYERS[] = {
    CONVOLVE(0, 1, 16, 3, 1),
    CONVOLVE(1, 2, 16, 3, 1), CONVOLVE(2, 3, 16, 3, 1), SUM(3, 1),
    CONVOLVE(1, 2, 32, 3, 2), CONVOLVE(2, 3, 32, 3, 1), CONVOLVE(1, 2, 32, 1, 2), SUM(3, 2),
    CONVOLVE(2, 1, 64, 3, 2), CONVOLVE(1, 3, 64, 3, 1), CONVOLVE(2, 1, 64, 1, 2), SUM(3, 1),
    {AVERAGE, 1, 2, 0, 0, 0, 0}, {DENSE, 2, 1, 10, 0, 0, 0},
};
// clang-format on
#define TENSOR_BYTES (32 * 32 * 16)
#define MODEL_BYTES (96 * 1024)

#include "network.h"
