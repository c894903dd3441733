// Names that older programs use and that CUDA 13 has removed.
#pragma once
#pragma GCC system_header

#define cudaThreadSynchronize cudaDeviceSynchronize
#define cudaThreadExit cudaDeviceReset
#define cudaThreadSetLimit cudaDeviceSetLimit
#define cudaThreadGetLimit cudaDeviceGetLimit
#define cudaThreadSetCacheConfig cudaDeviceSetCacheConfig
#define cudaThreadGetCacheConfig cudaDeviceGetCacheConfig

#ifdef __cplusplus
extern "C++" {

inline cudaMemLocation sealsimLocation(int device) {
  cudaMemLocation location = cudaMemLocation();
  location.type = device == cudaCpuDeviceId ? cudaMemLocationTypeHost : cudaMemLocationTypeDevice;
  location.id = device;
  return location;
}

inline cudaError_t cudaMemPrefetchAsync(const void *data, size_t bytes, int device,
                                        cudaStream_t stream = 0) {
  return cudaMemPrefetchAsync(data, bytes, sealsimLocation(device), 0, stream);
}

inline cudaError_t cudaMemAdvise(const void *data, size_t bytes, cudaMemoryAdvise advice,
                                 int device) {
  return cudaMemAdvise(data, bytes, advice, sealsimLocation(device));
}

struct sealsimDeviceProp : cudaDeviceProp {
  int clockRate, memoryClockRate, deviceOverlap, computeMode, kernelExecTimeoutEnabled;
  int maxTexture1DLinear, singleToDoublePrecisionPerfRatio, cooperativeMultiDeviceLaunch;
};

inline cudaError_t cudaGetDeviceProperties(sealsimDeviceProp *all, int device) {
  cudaError_t error = cudaGetDeviceProperties(static_cast<cudaDeviceProp *>(all), device);
  if (error == cudaSuccess) {
    cudaDeviceGetAttribute(&all->clockRate, cudaDevAttrClockRate, device);
    cudaDeviceGetAttribute(&all->memoryClockRate, cudaDevAttrMemoryClockRate, device);
    cudaDeviceGetAttribute(&all->deviceOverlap, cudaDevAttrGpuOverlap, device);
    cudaDeviceGetAttribute(&all->maxTexture1DLinear, cudaDevAttrMaxTexture1DLinearWidth, device);
    cudaDeviceGetAttribute(&all->singleToDoublePrecisionPerfRatio,
                           cudaDevAttrSingleToDoublePrecisionPerfRatio, device);
    all->computeMode = all->kernelExecTimeoutEnabled = all->cooperativeMultiDeviceLaunch = 0;
  }
  return error;
}
#define cudaDeviceProp sealsimDeviceProp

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
}
#endif
