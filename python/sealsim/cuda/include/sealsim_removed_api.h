// Follows cuda_runtime_api.h, with the part of the C interface that CUDA 12 and 13 have removed.
#pragma once
#pragma GCC system_header

#define cudaThreadSynchronize cudaDeviceSynchronize
#define cudaThreadExit cudaDeviceReset
#define cudaThreadSetLimit cudaDeviceSetLimit
#define cudaThreadGetLimit cudaDeviceGetLimit
#define cudaThreadSetCacheConfig cudaDeviceSetCacheConfig
#define cudaThreadGetCacheConfig cudaDeviceGetCacheConfig

#ifndef __CUDACC_RTC__
// As in crates/cudart/src/cuda/references.rs.
struct textureReference {
  int normalized;
  enum cudaTextureFilterMode filterMode;
  enum cudaTextureAddressMode addressMode[3];
  struct cudaChannelFormatDesc channelDesc;
  enum cudaTextureReadMode readMode;
  int sRGB;
  unsigned maxAnisotropy;
};

struct surfaceReference {
  struct cudaChannelFormatDesc channelDesc;
};

#ifdef __cplusplus
extern "C" {
#endif
cudaError_t cudaBindTexture(size_t *offset, const struct textureReference *texture,
                            const void *data, const struct cudaChannelFormatDesc *format,
                            size_t bytes);
cudaError_t cudaBindTexture2D(size_t *offset, const struct textureReference *texture,
                              const void *data, const struct cudaChannelFormatDesc *format,
                              size_t width, size_t height, size_t pitch);
cudaError_t cudaBindTextureToArray(const struct textureReference *texture, cudaArray_const_t array,
                                   const struct cudaChannelFormatDesc *format);
cudaError_t cudaUnbindTexture(const struct textureReference *texture);
cudaError_t cudaGetTextureAlignmentOffset(size_t *offset, const struct textureReference *texture);
cudaError_t cudaGetTextureReference(const struct textureReference **texture, const void *symbol);
cudaError_t cudaBindSurfaceToArray(const struct surfaceReference *surface, cudaArray_const_t array,
                                   const struct cudaChannelFormatDesc *format);
cudaError_t cudaGetSurfaceReference(const struct surfaceReference **surface, const void *symbol);
#ifdef __cplusplus
}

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
}
#endif
#endif
