// cuBLAS's first interface, with its one handle and its last error, on top of the second.
#pragma once
#pragma GCC system_header
#include "cublas_v2.h"

typedef cublasStatus_t cublasStatus;

__attribute__((weak)) cublasHandle_t sealsimBlas;
__attribute__((weak)) cublasStatus_t sealsimBlasError;

static inline cublasStatus_t cublasInit(void) { return cublasCreate(&sealsimBlas); }
static inline cublasStatus_t cublasShutdown(void) { return cublasDestroy(sealsimBlas); }

static inline cublasStatus_t cublasGetError(void) {
  cublasStatus_t last = sealsimBlasError;
  sealsimBlasError = CUBLAS_STATUS_SUCCESS;
  return last;
}

static inline cublasStatus_t cublasAlloc(int count, int element, void **data) {
  return cudaMalloc(data, (size_t)count * element) ? CUBLAS_STATUS_ALLOC_FAILED
                                                   : CUBLAS_STATUS_SUCCESS;
}

static inline cublasStatus_t cublasFree(void *data) {
  return cudaFree(data) ? CUBLAS_STATUS_INTERNAL_ERROR : CUBLAS_STATUS_SUCCESS;
}

static inline cublasOperation_t sealsimOperation(char letter) {
  return letter == 'n' || letter == 'N' ? CUBLAS_OP_N : CUBLAS_OP_T;
}

#define SEALSIM_FIRST(S, T)                                                                       \
  static inline void sealsim##S##gemm(char op_a, char op_b, int m, int n, int k, T alpha,         \
                                      const T *a, int lda, const T *b, int ldb, T beta, T *c,     \
                                      int ldc) {                                                  \
    sealsimBlasError =                                                                            \
        cublas##S##gemm(sealsimBlas, sealsimOperation(op_a), sealsimOperation(op_b), m, n, k,     \
                        &alpha, a, lda, b, ldb, &beta, c, ldc);                                   \
  }                                                                                               \
  static inline void sealsim##S##axpy(int n, T alpha, const T *x, int x_step, T *y, int y_step) { \
    sealsimBlasError = cublas##S##axpy(sealsimBlas, n, &alpha, x, x_step, y, y_step);             \
  }                                                                                               \
  static inline void sealsim##S##scal(int n, T alpha, T *x, int step) {                           \
    sealsimBlasError = cublas##S##scal(sealsimBlas, n, &alpha, x, step);                          \
  }                                                                                               \
  static inline T sealsim##S##dot(int n, const T *x, int x_step, const T *y, int y_step) {        \
    T sum = 0;                                                                                    \
    sealsimBlasError = cublas##S##dot(sealsimBlas, n, x, x_step, y, y_step, &sum);                \
    return sum;                                                                                   \
  }

SEALSIM_FIRST(S, float)
SEALSIM_FIRST(D, double)

#define cublasSgemm sealsimSgemm
#define cublasDgemm sealsimDgemm
#define cublasSaxpy sealsimSaxpy
#define cublasDaxpy sealsimDaxpy
#define cublasSscal sealsimSscal
#define cublasDscal sealsimDscal
#define cublasSdot sealsimSdot
#define cublasDdot sealsimDdot
