// Person detection: MLPerf Tiny's int8 MobileNet on 96 by 96 pixels, for ATHENA.
#include "layers.h"

#define SEPARABLE(outputs, stride) \
  {DEPTHWISE, 1, 2, 0, 3, 3, stride}, {CONVOLUTION, 2, 1, outputs, 1, 1, 1}

static const struct shape INPUT = {96, 96, 3};
// clang-format off
static const struct layer LAYERS[] = {
    {CONVOLUTION, 0, 1, 8, 3, 3, 2},
    SEPARABLE(16, 1), SEPARABLE(32, 2), SEPARABLE(32, 1), SEPARABLE(64, 2), SEPARABLE(64, 1),
    SEPARABLE(128, 2), SEPARABLE(128, 1), SEPARABLE(128, 1), SEPARABLE(128, 1), SEPARABLE(128, 1),
    SEPARABLE(128, 1), SEPARABLE(256, 2), SEPARABLE(256, 1),
    {AVERAGE, 1, 2, 0, 0, 0, 0}, {DENSE, 2, 1, 2, 0, 0, 0},
};
// clang-format on
#define TENSOR_BYTES (48 * 48 * 16)
#define MODEL_BYTES (325 * 1024)

#include "network.h"
