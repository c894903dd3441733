// Texture and surface references. nvcc still compiles variables of such types.
#pragma once
#pragma GCC system_header
#include <cuda_runtime.h>

#ifdef __cplusplus
template <class T, int kind = cudaTextureType1D, cudaTextureReadMode mode = cudaReadModeElementType>
struct __device_builtin_texture_type__ texture : textureReference {
  __host__ texture(int is_normalized = 0, cudaTextureFilterMode filter = cudaFilterModePoint,
                   cudaTextureAddressMode addressing = cudaAddressModeClamp,
                   cudaChannelFormatDesc format = cudaCreateChannelDesc<T>()) {
    normalized = is_normalized;
    filterMode = filter;
    addressMode[0] = addressMode[1] = addressMode[2] = addressing;
    channelDesc = format;
    readMode = mode;
    sRGB = maxAnisotropy = 0;
  }
};

template <class T, int kind = cudaSurfaceType1D>
struct __device_builtin_surface_type__ surface : surfaceReference {
  __host__ surface() { channelDesc = cudaChannelFormatDesc(); }
};

inline cudaError_t cudaBindTexture(size_t *offset, const textureReference *reference,
                                   const void *data, const cudaChannelFormatDesc *format) {
  return cudaBindTexture(offset, reference, data, format, ~size_t(0));
}

inline cudaError_t cudaBindTexture(size_t *offset, const textureReference &reference,
                                   const void *data, const cudaChannelFormatDesc &format,
                                   size_t bytes = ~size_t(0)) {
  return cudaBindTexture(offset, &reference, data, &format, bytes);
}

inline cudaError_t cudaBindTexture(size_t *offset, const textureReference &reference,
                                   const void *data, size_t bytes = ~size_t(0)) {
  return cudaBindTexture(offset, &reference, data, &reference.channelDesc, bytes);
}

inline cudaError_t cudaBindTexture2D(size_t *offset, const textureReference &reference,
                                     const void *data, const cudaChannelFormatDesc &format,
                                     size_t width, size_t height, size_t pitch) {
  return cudaBindTexture2D(offset, &reference, data, &format, width, height, pitch);
}

inline cudaError_t cudaBindTexture2D(size_t *offset, const textureReference &reference,
                                     const void *data, size_t width, size_t height, size_t pitch) {
  return cudaBindTexture2D(offset, &reference, data, &reference.channelDesc, width, height, pitch);
}

// An array knows its own format.
inline cudaError_t cudaBindTextureToArray(const textureReference &reference,
                                          cudaArray_const_t array,
                                          cudaChannelFormatDesc format = cudaChannelFormatDesc()) {
  return cudaBindTextureToArray(&reference, array, &format);
}

inline cudaError_t cudaBindSurfaceToArray(const surfaceReference &reference,
                                          cudaArray_const_t array,
                                          cudaChannelFormatDesc format = cudaChannelFormatDesc()) {
  return cudaBindSurfaceToArray(&reference, array, &format);
}

inline cudaError_t cudaUnbindTexture(const textureReference &reference) {
  return cudaUnbindTexture(&reference);
}

inline cudaError_t cudaGetTextureAlignmentOffset(size_t *offset,
                                                 const textureReference &reference) {
  return cudaGetTextureAlignmentOffset(offset, &reference);
}

#ifdef __CUDACC__
// What a fetch gives, and what a gather of one channel does.
template <class T, cudaTextureReadMode mode>
struct sealsimTexel {
  typedef T type;
};
template <class T>
struct sealsimTexel<T, cudaReadModeNormalizedFloat> {
  typedef float type;
};
template <class T>
struct sealsimGathered;

#define SEALSIM_VECTORS(stem, scalar) \
  template <>                         \
  struct sealsimGathered<scalar> {    \
    typedef stem##4 type;             \
  };                                  \
  SEALSIM_VECTOR(stem, 1)             \
  SEALSIM_VECTOR(stem, 2)             \
  SEALSIM_VECTOR(stem, 4)
#define SEALSIM_VECTOR(stem, n)                               \
  template <>                                                 \
  struct sealsimTexel<stem##n, cudaReadModeNormalizedFloat> { \
    typedef float##n type;                                    \
  };                                                          \
  template <>                                                 \
  struct sealsimGathered<stem##n> {                           \
    typedef stem##4 type;                                     \
  };
SEALSIM_VECTORS(char, char)
SEALSIM_VECTORS(uchar, unsigned char)
SEALSIM_VECTORS(short, short)
SEALSIM_VECTORS(ushort, unsigned short)
SEALSIM_VECTORS(int, int)
SEALSIM_VECTORS(uint, unsigned)
SEALSIM_VECTORS(float, float)
#undef SEALSIM_VECTORS
#undef SEALSIM_VECTOR

// The compiler's handler for a texture object takes a reference as well.
#define SEALSIM_LIST(...) __VA_ARGS__
#define SEALSIM_FETCH(name, handler, parameters, ...)                          \
  template <class T, int kind, cudaTextureReadMode mode>                       \
  static __device__ __forceinline__ typename sealsimTexel<T, mode>::type name( \
      texture<T, kind, mode> reference, SEALSIM_LIST parameters) {             \
    typename sealsimTexel<T, mode>::type texel;                                \
    __nv_tex_surf_handler(handler, &texel, reference, __VA_ARGS__);            \
    return texel;                                                              \
  }
SEALSIM_FETCH(tex1Dfetch, "__itex1Dfetch", (int x), x)
SEALSIM_FETCH(tex1D, "__itex1D", (float x), x)
SEALSIM_FETCH(tex2D, "__itex2D", (float x, float y), x, y)
SEALSIM_FETCH(tex3D, "__itex3D", (float x, float y, float z), x, y, z)
SEALSIM_FETCH(tex1DLayered, "__itex1DLayered", (float x, int layer), x, layer)
SEALSIM_FETCH(tex2DLayered, "__itex2DLayered", (float x, float y, int layer), x, y, layer)
SEALSIM_FETCH(texCubemap, "__itexCubemap", (float x, float y, float z), x, y, z)
SEALSIM_FETCH(texCubemapLayered, "__itexCubemapLayered", (float x, float y, float z, int layer), x,
              y, z, layer)
#undef SEALSIM_FETCH

template <class T, cudaTextureReadMode mode>
static __device__ __forceinline__
    typename sealsimGathered<typename sealsimTexel<T, mode>::type>::type tex2Dgather(
        texture<T, cudaTextureType2D, mode> reference, float x, float y, int channel = 0) {
  typename sealsimGathered<typename sealsimTexel<T, mode>::type>::type texels;
  __nv_tex_surf_handler("__itex2Dgather", &texels, reference, x, y, channel);
  return texels;
}

#define SEALSIM_EDGE cudaSurfaceBoundaryMode edge = cudaBoundaryModeTrap
#define SEALSIM_SURFACE(name, reader, writer, parameters, ...)                                \
  template <class T, int kind>                                                                \
  static __device__ __forceinline__ void name##read(T *value, surface<void, kind> reference,  \
                                                    SEALSIM_LIST parameters, SEALSIM_EDGE) {  \
    __nv_tex_surf_handler(reader, value, reference, __VA_ARGS__, edge);                       \
  }                                                                                           \
  template <class T, int kind>                                                                \
  static __device__ __forceinline__ T name##read(surface<void, kind> reference,               \
                                                 SEALSIM_LIST parameters, SEALSIM_EDGE) {     \
    T value;                                                                                  \
    __nv_tex_surf_handler(reader, &value, reference, __VA_ARGS__, edge);                      \
    return value;                                                                             \
  }                                                                                           \
  template <class T, int kind>                                                                \
  static __device__ __forceinline__ void name##write(T value, surface<void, kind> reference,  \
                                                     SEALSIM_LIST parameters, SEALSIM_EDGE) { \
    __nv_tex_surf_handler(writer, &value, reference, __VA_ARGS__, edge);                      \
  }
SEALSIM_SURFACE(surf1D, "__isurf1Dread", "__isurf1Dwrite_v2", (int x), x)
SEALSIM_SURFACE(surf2D, "__isurf2Dread", "__isurf2Dwrite_v2", (int x, int y), x, y)
SEALSIM_SURFACE(surf3D, "__isurf3Dread", "__isurf3Dwrite_v2", (int x, int y, int z), x, y, z)
SEALSIM_SURFACE(surf1DLayered, "__isurf1DLayeredread", "__isurf1DLayeredwrite_v2",
                (int x, int layer), x, layer)
SEALSIM_SURFACE(surf2DLayered, "__isurf2DLayeredread", "__isurf2DLayeredwrite_v2",
                (int x, int y, int layer), x, y, layer)
#undef SEALSIM_SURFACE
#undef SEALSIM_EDGE
#undef SEALSIM_LIST
#endif
#endif
