// Iterations of a nine-point stencil on a 2D grid, with a thread for each column of a tile.
// small: 64 128 2
// default: 1024 1024 2
// large: 3072 3072 8
#include <utility>

#include "common.h"

constexpr int TILE_ROWS = 16, TILE_COLUMNS = 64;

__host__ __device__ inline float blend(const float *cell, int pitch) {
  float sides = cell[-1] + cell[1] + cell[-pitch] + cell[pitch];
  float corners = cell[-pitch - 1] + cell[-pitch + 1] + cell[pitch - 1] + cell[pitch + 1];
  return 0.2f * cell[0] + 0.15f * sides + 0.05f * corners;
}

// The grid has a fixed border one cell wide. As in SHOC, blocks go down the columns.
__global__ void smooth(const float *in, float *out, int pitch) {
  constexpr int WIDTH = TILE_COLUMNS + 2;
  __shared__ float tile[(TILE_ROWS + 2) * WIDTH];
  int t = threadIdx.x, corner = blockIdx.x * TILE_ROWS * pitch + blockIdx.y * TILE_COLUMNS;
  for (int y = 0; y < TILE_ROWS + 2; y++) tile[y * WIDTH + t + 1] = in[corner + y * pitch + t + 1];
  if (t < 2 * (TILE_ROWS + 2)) {
    int y = t / 2, x = t % 2 * (WIDTH - 1);
    tile[y * WIDTH + x] = in[corner + y * pitch + x];
  }
  __syncthreads();
  for (int y = 1; y <= TILE_ROWS; y++)
    out[corner + y * pitch + t + 1] = blend(&tile[y * WIDTH + t + 1], WIDTH);
}

int main(int argc, char **argv) {
  Arguments arguments(argc, argv);
  int rows = arguments.next("rows", 65536, TILE_ROWS);
  int columns = arguments.next("columns", 65536, TILE_COLUMNS);
  int iterations = arguments.last("iterations", 10000);
  // Padded so that every row starts on a 64-byte boundary.
  int pitch = columns + 16;
  std::vector<float> grid = Random(1).units(elements(rows + 2, pitch));

  DeviceArray<float> even(grid), odd(grid);
  DeviceArray<float> *in = &even, *out = &odd;
  for (int i = 0; i < iterations; i++, std::swap(in, out)) {
    smooth<<<dim3(rows / TILE_ROWS, columns / TILE_COLUMNS), TILE_COLUMNS>>>(*in, *out, pitch);
  }

  std::vector<float> next = grid;
  for (int step = 0; step < iterations; step++, grid.swap(next)) {
    for (int y = 1; y <= rows; y++) {
      for (int i = y * pitch + 1; i <= y * pitch + columns; i++) next[i] = blend(&grid[i], pitch);
    }
  }
  expect("grid", in->download(), grid, 1e-4);
  return pass();
}
