// Keyword spotting: MLPerf Tiny's int8 depthwise-separable CNN, for ATHENA.
#include "layers.h"

#define SEPARABLE {DEPTHWISE, 1, 2, 0, 3, 3, 1}, {CONVOLUTION, 2, 1, 64, 1, 1, 1}

static const struct shape INPUT = {49, 10, 1};
static const struct layer LAYERS[] = {
    {CONVOLUTION, 0, 1, 64, 10, 4, 2},
    SEPARABLE,
    SEPARABLE,
    SEPARABLE,
    SEPARABLE,
    {AVERAGE, 1, 2, 0, 0, 0, 0},
    {DENSE, 2, 1, 12, 0, 0, 0},
};
#define TENSOR_BYTES (25 * 5 * 64)
#define MODEL_BYTES (105 * 512)

#include "network.h"
