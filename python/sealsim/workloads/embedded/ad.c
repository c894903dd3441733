// Anomaly detection: MLPerf Tiny's int8 autoencoder, for ATHENA.
#include "layers.h"

#define FULL(from, to, outputs) {DENSE, from, to, outputs, 0, 0, 0}

static const struct shape INPUT = {1, 1, 640};
static const struct layer LAYERS[] = {
    FULL(0, 1, 128), FULL(1, 2, 128), FULL(2, 1, 128), FULL(1, 2, 128), FULL(2, 1, 8),
    FULL(1, 2, 128), FULL(2, 1, 128), FULL(1, 2, 128), FULL(2, 1, 128), FULL(1, 2, 640),
};
#define TENSOR_BYTES 640
#define MODEL_BYTES 277568

#include "network.h"
