// A sparse matrix times a vector, stored as jagged diagonals or as compressed rows.
// small: 2048 8 1
// default: 32768 32 1
// large: 294912 32 4
#include <numeric>

#include "common.h"
#include "sparse.h"

constexpr int BLOCK = 128;
constexpr int WARP = 32;

// Rows are sorted by length, and diagonal d holds entry d of each, so a warp's loads coalesce.
__global__ void multiply_jds(const int *diagonal_start, const int *length, const int *row_of,
                             const int *column, const float *value, const float *x, float *y,
                             int rows) {
  int place = blockIdx.x * BLOCK + threadIdx.x;
  if (place >= rows) return;
  float sum = 0;
  for (int d = 0; d < length[place]; d++) {
    int i = diagonal_start[d] + place;
    sum += value[i] * x[column[i]];
  }
  y[row_of[place]] = sum;
}

__global__ void multiply_csr(const int *first, const int *column, const float *value,
                             const float *x, float *y, int rows) {
  int row = blockIdx.x * BLOCK + threadIdx.x;
  if (row < rows) y[row] = row_product(column, value, x, first[row], first[row + 1], 1);
}

void run_jds(const Sparse &matrix, const std::vector<float> &value, const float *x, float *y,
             int repeats) {
  int rows = matrix.rows();
  std::vector<int> row_of(rows), length, start, column;
  std::iota(row_of.begin(), row_of.end(), 0);
  std::stable_sort(row_of.begin(), row_of.end(),
                   [&](int a, int b) { return matrix.length(a) > matrix.length(b); });
  for (int row : row_of) length.push_back(matrix.length(row));
  std::vector<float> jagged;
  for (int d = 0; d < length[0]; d++) {
    start.push_back(static_cast<int>(column.size()));
    for (int place = 0; place < rows && d < length[place]; place++) {
      column.push_back(matrix.column[matrix.first[row_of[place]] + d]);
      jagged.push_back(value[matrix.first[row_of[place]] + d]);
    }
    column.resize(blocks_for(column.size(), WARP) * WARP);
    jagged.resize(column.size());
  }

  DeviceArray<int> device_start(start), device_length(length), device_row_of(row_of);
  DeviceArray<int> device_column(column);
  DeviceArray<float> device_value(jagged);
  for (int i = 0; i < repeats; i++) {
    multiply_jds<<<blocks_for(rows, BLOCK), BLOCK>>>(device_start, device_length, device_row_of,
                                                     device_column, device_value, x, y, rows);
  }
}

void run_csr(const Sparse &matrix, const std::vector<float> &value, const float *x, float *y,
             int repeats) {
  int rows = matrix.rows();
  DeviceArray<int> first(matrix.first), column(matrix.column);
  DeviceArray<float> device_value(value);
  for (int i = 0; i < repeats; i++) {
    multiply_csr<<<blocks_for(rows, BLOCK), BLOCK>>>(first, column, device_value, x, y, rows);
  }
}

int main(int argc, char **argv) {
  Arguments arguments(argc, argv);
  int rows = arguments.next("rows", MOST), length = arguments.next("mean row length", 4096);
  int repeats = arguments.next("repeats", 10000);
  auto run = arguments.last_is("csr", "jds") ? run_csr : run_jds;
  Random random(1);
  Sparse matrix(rows, length, rows, random);
  std::vector<float> value = random.units(matrix.entries()), x = random.units(rows);

  DeviceArray<float> device_x(x), y(rows);
  run(matrix, value, device_x, y, repeats);

  expect("y", y.download(), matrix.times(value, x), 1e-4);
  return pass();
}
