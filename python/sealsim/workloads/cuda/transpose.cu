// A matrix transpose through tiles in shared memory, so that both reads and writes coalesce.
// small: 128 96
// default: 1024 1024
// large: 3072 3072
#include "common.h"

constexpr int TILE = 32, ROWS_AT_ONCE = 8;

__global__ void transpose(const float *in, float *out, int rows, int columns) {
  // The extra column spreads each column over all the banks.
  __shared__ float tile[TILE][TILE + 1];
  // As in the AMD APP SDK, neighbouring blocks take tiles along a diagonal.
  int x = threadIdx.x, top = blockIdx.x * TILE, left = (blockIdx.x + blockIdx.y) % gridDim.y * TILE;
  for (int i = 0, y = threadIdx.y; i < TILE / ROWS_AT_ONCE; i++, y += ROWS_AT_ONCE) {
    tile[y][x] = in[(top + y) * columns + left + x];
  }
  __syncthreads();
  for (int i = 0, y = threadIdx.y; i < TILE / ROWS_AT_ONCE; i++, y += ROWS_AT_ONCE) {
    out[(left + y) * rows + top + x] = tile[x][y];
  }
}

int main(int argc, char **argv) {
  Arguments arguments(argc, argv);
  int rows = arguments.next("rows", 65536, TILE), columns = arguments.last("columns", 65536, TILE);
  int size = elements(rows, columns);
  std::vector<float> matrix = Random(1).units(size);

  DeviceArray<float> in(matrix), out(size);
  transpose<<<dim3(rows / TILE, columns / TILE), dim3(TILE, ROWS_AT_ONCE)>>>(in, out, rows,
                                                                             columns);

  std::vector<float> got = out.download();
  for (int i = 0; i < size; i++)
    expect_one("value", i, got[i], matrix[i % rows * columns + i / rows]);
  return pass();
}
