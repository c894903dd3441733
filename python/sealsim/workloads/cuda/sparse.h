// Random graphs and sparse matrices in compressed rows, and their product with a vector.
#pragma once

#include <algorithm>

#include "common.h"

// Row r holds entries first[r] up to first[r + 1], with their columns in order.
struct Sparse {
  // Lengths are spread evenly about `mean_length`. Columns lie within `reach` after or before the
  // diagonal, wrapping at the ends, so a reach of `rows` puts them anywhere.
  Sparse(int rows, int mean_length, int reach, Random &random) : first(1, 0) {
    column.reserve(elements(rows, mean_length));
    for (int row = 0; row < rows; row++) {
      for (int left = 1 + random.below(2 * mean_length - 1); left > 0; left--) {
        column.push_back((row + rows - reach + random.below(2 * reach)) % rows);
      }
      std::sort(column.begin() + first.back(), column.end());
      first.push_back(entries());
    }
  }

  int rows() const { return static_cast<int>(first.size()) - 1; }
  int entries() const { return static_cast<int>(column.size()); }
  int length(int row) const { return first[row + 1] - first[row]; }

  std::vector<float> times(const std::vector<float> &value, const std::vector<float> &x) const {
    std::vector<float> y(rows());
    for (int row = 0; row < rows(); row++) {
      for (int i = first[row]; i < first[row + 1]; i++) y[row] += value[i] * x[column[i]];
    }
    return y;
  }

  std::vector<int> first, column;
};

// One thread's share of a product: every `step`th entry from `begin` up to `end`.
__device__ inline float row_product(const int *column, const float *value, const float *x,
                                    int begin, int end, int step) {
  float sum = 0;
  for (int i = begin; i < end; i += step) sum += value[i] * x[column[i]];
  return sum;
}
