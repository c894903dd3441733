// NVIDIA's header, and then the names that it no longer has.
#pragma GCC system_header
#include_next <cuda_runtime.h>

#include "sealsim_removed.h"
