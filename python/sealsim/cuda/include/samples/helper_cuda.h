// The error checks that old programs take from the toolkit's samples. A program's own copy of this
// header comes first.
#pragma once
#include <cuda_runtime.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define checkCudaErrors(call) sealsimCheck((cudaError_t)(call), #call, __FILE__, __LINE__)
#define getLastCudaError(what) sealsimCheck(cudaGetLastError(), what, __FILE__, __LINE__)

inline void sealsimCheck(cudaError_t error, const char *what, const char *file, int line) {
  if (error != cudaSuccess) {
    fprintf(stderr, "%s:%d: %s: %s\n", file, line, what, cudaGetErrorString(error));
    exit(EXIT_FAILURE);
  }
}
