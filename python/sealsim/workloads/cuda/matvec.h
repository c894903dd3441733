// Products of a dense matrix, stored by rows, and a vector. A thread walks a row or a column.
#pragma once

#include "common.h"

// With one slice, a thread makes a whole sum in global memory, as in PolyBench/GPU. More slices
// lie along the grid's y, and are added atomically.
struct Shape {
  Shape(int argc, char **argv) {
    Arguments arguments(argc, argv);
    rows = arguments.next("rows", 65536);
    columns = arguments.next("columns", 65536);
    block = arguments.next("threads in a block", 1024, 32);
    slices = arguments.last("slices", rows < columns ? rows : columns);
    size = elements(rows, columns);
  }

  dim3 grid(int threads) const { return dim3(blocks_for(threads, block), slices); }

  int rows, columns, block, slices, size;
};

// Where a slice of a sum of `terms` starts.
__device__ inline int slice_start(unsigned slice, unsigned terms) {
  return slice * (terms / gridDim.y) + min(slice, terms % gridDim.y);
}

// Adds this block's slice of a sum of `terms`.
template <typename Term>
__device__ void add_slice(float *total, int terms, Term term) {
  if (gridDim.y == 1) {
    for (int i = 0; i < terms; i++) *total += term(i);
    return;
  }
  float sum = 0;
  int end = slice_start(blockIdx.y + 1, terms);
  for (int i = slice_start(blockIdx.y, terms); i < end; i++) sum += term(i);
  atomicAdd(total, sum);
}

// y += A x. Neighbouring threads read different rows, so the loads do not coalesce.
static __global__ void walk_rows(const float *a, const float *x, float *y, int rows, int columns) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= rows) return;
  add_slice(y + row, columns, [=](int i) { return a[row * columns + i] * x[i]; });
}

// y += A' x.
static __global__ void walk_columns(const float *a, const float *x, float *y, int rows,
                                    int columns) {
  int column = blockIdx.x * blockDim.x + threadIdx.x;
  if (column >= columns) return;
  add_slice(y + column, rows, [=](int i) { return a[i * columns + column] * x[i]; });
}

inline void add_product(const Shape &shape, const float *a, const float *x, float *y) {
  walk_rows<<<shape.grid(shape.rows), shape.block>>>(a, x, y, shape.rows, shape.columns);
}

inline void add_transposed_product(const Shape &shape, const float *a, const float *x, float *y) {
  walk_columns<<<shape.grid(shape.columns), shape.block>>>(a, x, y, shape.rows, shape.columns);
}

// On the host, y + A x.
inline std::vector<float> plus_product(std::vector<float> y, const std::vector<float> &a,
                                       const std::vector<float> &x) {
  for (size_t row = 0; row < y.size(); row++) {
    for (size_t i = 0; i < x.size(); i++) y[row] += a[row * x.size() + i] * x[i];
  }
  return y;
}

// On the host, y + A' x.
inline std::vector<float> plus_transposed_product(std::vector<float> y, const std::vector<float> &a,
                                                  const std::vector<float> &x) {
  for (size_t row = 0; row < x.size(); row++) {
    for (size_t i = 0; i < y.size(); i++) y[i] += a[row * y.size() + i] * x[row];
  }
  return y;
}
