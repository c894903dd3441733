// Follows cuda_runtime.h, with the part of the C++ interface that CUDA 12 and 13 have removed.
#pragma once
#pragma GCC system_header

#if defined(__cplusplus) && !defined(__CUDACC_RTC__)
extern "C++" {
#ifdef SEALSIM_REFERENCES
#include "sealsim_references.h"
#endif

// Warp functions from before Volta act on the lanes that are active.
#if defined(__CUDA_ARCH__)
#define SEALSIM_SHUFFLE(name)                                   \
  template <class T>                                            \
  __device__ inline T name(T value, int lane, int width = 32) { \
    return name##_sync(__activemask(), value, lane, width);     \
  }
SEALSIM_SHUFFLE(__shfl)
SEALSIM_SHUFFLE(__shfl_up)
SEALSIM_SHUFFLE(__shfl_down)
SEALSIM_SHUFFLE(__shfl_xor)
#undef SEALSIM_SHUFFLE
#endif

#if defined(__CUDA_ARCH__) && defined(__CUDACC_RDC__)
// A kernel may wait for its children. The device's library has no call for that any more, so the
// executor takes a wait for no event to mean it.
__host__ __device__ inline cudaError_t sealsimDeviceSynchronize() {
  return cudaStreamWaitEvent(0, 0, 0);
}
#define cudaDeviceSynchronize sealsimDeviceSynchronize
#endif
}
#endif
