// The part of cuBLAS that sealsim has. Its names and values are those of NVIDIA's reference.
#pragma once
#pragma GCC system_header
#include <cuComplex.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>
#include <library_types.h>
#include <stdint.h>

#define CUBLAS_V2_H_
#define CUBLAS_API_H_
#define CUBLAS_VER_MAJOR 13
#define CUBLAS_VER_MINOR 0
#define CUBLAS_VERSION 130000

typedef struct cublasContext *cublasHandle_t;
typedef cudaDataType cublasDataType_t;

typedef enum {
  CUBLAS_STATUS_SUCCESS = 0,
  CUBLAS_STATUS_NOT_INITIALIZED = 1,
  CUBLAS_STATUS_ALLOC_FAILED = 3,
  CUBLAS_STATUS_INVALID_VALUE = 7,
  CUBLAS_STATUS_ARCH_MISMATCH = 8,
  CUBLAS_STATUS_MAPPING_ERROR = 11,
  CUBLAS_STATUS_EXECUTION_FAILED = 13,
  CUBLAS_STATUS_INTERNAL_ERROR = 14,
  CUBLAS_STATUS_NOT_SUPPORTED = 15,
  CUBLAS_STATUS_LICENSE_ERROR = 16
} cublasStatus_t;

typedef enum { CUBLAS_OP_N, CUBLAS_OP_T, CUBLAS_OP_C } cublasOperation_t;
typedef enum { CUBLAS_POINTER_MODE_HOST, CUBLAS_POINTER_MODE_DEVICE } cublasPointerMode_t;
typedef enum { CUBLAS_ATOMICS_NOT_ALLOWED, CUBLAS_ATOMICS_ALLOWED } cublasAtomicsMode_t;

typedef enum {
  CUBLAS_DEFAULT_MATH,
  CUBLAS_TENSOR_OP_MATH,
  CUBLAS_PEDANTIC_MATH,
  CUBLAS_TF32_TENSOR_OP_MATH,
  CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION = 16
} cublasMath_t;

typedef enum {
  CUBLAS_GEMM_DEFAULT = -1,
  CUBLAS_GEMM_DFALT = -1,
  CUBLAS_GEMM_DEFAULT_TENSOR_OP = 99,
  CUBLAS_GEMM_DFALT_TENSOR_OP = 99
} cublasGemmAlgo_t;

typedef enum {
  CUBLAS_COMPUTE_16F = 64,
  CUBLAS_COMPUTE_16F_PEDANTIC,
  CUBLAS_COMPUTE_32F = 68,
  CUBLAS_COMPUTE_32F_PEDANTIC,
  CUBLAS_COMPUTE_64F,
  CUBLAS_COMPUTE_64F_PEDANTIC,
  CUBLAS_COMPUTE_32I,
  CUBLAS_COMPUTE_32I_PEDANTIC,
  CUBLAS_COMPUTE_32F_FAST_16F,
  CUBLAS_COMPUTE_32F_FAST_16BF,
  CUBLAS_COMPUTE_32F_FAST_TF32 = 77
} cublasComputeType_t;

#ifdef __cplusplus
extern "C" {
#endif

// A function is exported under its name with this ending.
#define SEALSIM_BLAS(name, ending, ...) cublasStatus_t name(__VA_ARGS__) __asm__(#name ending);
#define SEALSIM_ROUTINE(name, ending, ...) SEALSIM_BLAS(name, ending, cublasHandle_t, __VA_ARGS__)

SEALSIM_BLAS(cublasCreate, "_v2", cublasHandle_t *)
SEALSIM_BLAS(cublasDestroy, "_v2", cublasHandle_t)
SEALSIM_ROUTINE(cublasGetVersion, "_v2", int *)
SEALSIM_ROUTINE(cublasSetStream, "_v2", cudaStream_t)
SEALSIM_ROUTINE(cublasGetStream, "_v2", cudaStream_t *)
SEALSIM_ROUTINE(cublasSetPointerMode, "_v2", cublasPointerMode_t)
SEALSIM_ROUTINE(cublasGetPointerMode, "_v2", cublasPointerMode_t *)
SEALSIM_ROUTINE(cublasSetWorkspace, "_v2", void *, size_t)
SEALSIM_ROUTINE(cublasSetMathMode, "", cublasMath_t)
SEALSIM_ROUTINE(cublasGetMathMode, "", cublasMath_t *)
SEALSIM_ROUTINE(cublasSetAtomicsMode, "", cublasAtomicsMode_t)
SEALSIM_BLAS(cublasSetVector, "", int n, int element, const void *, int, void *, int)
SEALSIM_BLAS(cublasGetVector, "", int n, int element, const void *, int, void *, int)
SEALSIM_BLAS(cublasSetMatrix, "", int m, int n, int element, const void *, int, void *, int)
SEALSIM_BLAS(cublasGetMatrix, "", int m, int n, int element, const void *, int, void *, int)
const char *cublasGetStatusName(cublasStatus_t);
const char *cublasGetStatusString(cublasStatus_t);

// The arguments of a product. The last ones given here follow the address of each matrix.
#define SEALSIM_PRODUCT(T, In, Out, ...)                                                     \
  cublasOperation_t, cublasOperation_t, int m, int n, int k, const T *, In, __VA_ARGS__, In, \
      __VA_ARGS__, const T *, Out, __VA_ARGS__

#define SEALSIM_PRODUCTS(name, ending, T)                                                        \
  SEALSIM_ROUTINE(name, ending, SEALSIM_PRODUCT(T, const T *, T *, int))                         \
  SEALSIM_ROUTINE(name##Batched, "", SEALSIM_PRODUCT(T, const T *const *, T *const *, int), int) \
  SEALSIM_ROUTINE(name##StridedBatched, "", SEALSIM_PRODUCT(T, const T *, T *, int, long long), int)

#define SEALSIM_VECTORS(S, s, T)                                                                   \
  SEALSIM_ROUTINE(cublas##S##axpy, "_v2", int, const T *, const T *, int, T *, int)                \
  SEALSIM_ROUTINE(cublas##S##scal, "_v2", int, const T *, T *, int)                                \
  SEALSIM_ROUTINE(cublas##S##copy, "_v2", int, const T *, int, T *, int)                           \
  SEALSIM_ROUTINE(cublas##S##swap, "_v2", int, T *, int, T *, int)                                 \
  SEALSIM_ROUTINE(cublas##S##dot, "_v2", int, const T *, int, const T *, int, T *)                 \
  SEALSIM_ROUTINE(cublas##S##nrm2, "_v2", int, const T *, int, T *)                                \
  SEALSIM_ROUTINE(cublas##S##asum, "_v2", int, const T *, int, T *)                                \
  SEALSIM_ROUTINE(cublasI##s##amax, "_v2", int, const T *, int, int *)                             \
  SEALSIM_ROUTINE(cublasI##s##amin, "_v2", int, const T *, int, int *)                             \
  SEALSIM_ROUTINE(cublas##S##gemv, "_v2", cublasOperation_t, int, int, const T *, const T *, int,  \
                  const T *, int, const T *, T *, int)                                             \
  SEALSIM_ROUTINE(cublas##S##ger, "_v2", int, int, const T *, const T *, int, const T *, int, T *, \
                  int)                                                                             \
  SEALSIM_ROUTINE(cublas##S##geam, "", cublasOperation_t, cublasOperation_t, int, int, const T *,  \
                  const T *, int, const T *, const T *, int, T *, int)

SEALSIM_VECTORS(S, s, float)
SEALSIM_VECTORS(D, d, double)
SEALSIM_PRODUCTS(cublasSgemm, "_v2", float)
SEALSIM_PRODUCTS(cublasDgemm, "_v2", double)
SEALSIM_ROUTINE(cublasSgemmEx, "", SEALSIM_PRODUCT(float, const void *, void *, cudaDataType, int))
SEALSIM_ROUTINE(cublasDotEx, "", int, const void *, cudaDataType, int, const void *, cudaDataType,
                int, void *, cudaDataType, cudaDataType)

// The `int` takes a `cublasComputeType_t`, or an older program's `cudaDataType`.
SEALSIM_ROUTINE(cublasGemmEx, "", SEALSIM_PRODUCT(void, const void *, void *, cudaDataType, int),
                int, cublasGemmAlgo_t)
SEALSIM_ROUTINE(cublasGemmBatchedEx, "",
                SEALSIM_PRODUCT(void, const void *const *, void *const *, cudaDataType, int), int,
                int, cublasGemmAlgo_t)
SEALSIM_ROUTINE(cublasGemmStridedBatchedEx, "",
                SEALSIM_PRODUCT(void, const void *, void *, cudaDataType, int, long long), int, int,
                cublasGemmAlgo_t)

#ifdef __cplusplus
SEALSIM_PRODUCTS(cublasHgemm, "", __half)
}
#endif
