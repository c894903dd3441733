// Jacobi iterations of a seven-point stencil on a 3D grid, each block sweeping through the planes.
// small: 64 16 8 2
// default: 256 256 16 2
// large: 512 512 36 8
#include <utility>

#include "common.h"

constexpr int TILE_X = 32, TILE_Y = 4;

__host__ __device__ inline float blend(float centre, float neighbours) {
  return 0.4f * centre + 0.1f * neighbours;
}

// The planes above and below stay in registers, and the present one in shared memory.
__global__ void sweep(const float *in, float *out, int nx, int ny, int nz) {
  __shared__ float tile[TILE_Y][TILE_X];
  int tx = threadIdx.x, ty = threadIdx.y;
  int x = blockIdx.x * TILE_X + tx, y = blockIdx.y * TILE_Y + ty, plane = nx * ny;
  bool inside = x > 0 && x < nx - 1 && y > 0 && y < ny - 1;
  int i = plane + y * nx + x;
  float below = in[i - plane], centre = in[i];
  for (int z = 1; z < nz - 1; z++, i += plane) {
    float above = in[i + plane];
    tile[ty][tx] = centre;
    __syncthreads();
    if (inside) {
      float west = tx > 0 ? tile[ty][tx - 1] : in[i - 1];
      float east = tx < TILE_X - 1 ? tile[ty][tx + 1] : in[i + 1];
      float north = ty > 0 ? tile[ty - 1][tx] : in[i - nx];
      float south = ty < TILE_Y - 1 ? tile[ty + 1][tx] : in[i + nx];
      out[i] = blend(centre, west + east + north + south + below + above);
    }
    __syncthreads();
    below = centre;
    centre = above;
  }
}

int main(int argc, char **argv) {
  Arguments arguments(argc, argv);
  int nx = arguments.next("width", 65536, TILE_X), ny = arguments.next("height", 65536, TILE_Y);
  int nz = arguments.next("depth", 65536), iterations = arguments.last("iterations", 10000);
  require(nz >= 3, "the depth must be at least 3");
  std::vector<float> grid = Random(1).units(elements(nx, ny, nz));

  DeviceArray<float> even(grid), odd(grid);
  DeviceArray<float> *in = &even, *out = &odd;
  for (int i = 0; i < iterations; i++, std::swap(in, out)) {
    sweep<<<dim3(nx / TILE_X, ny / TILE_Y), dim3(TILE_X, TILE_Y)>>>(*in, *out, nx, ny, nz);
  }

  std::vector<float> next = grid;
  for (int step = 0, plane = nx * ny; step < iterations; step++, grid.swap(next)) {
    for (int z = 1; z < nz - 1; z++) {
      for (int y = 1; y < ny - 1; y++) {
        for (int x = 1, i = z * plane + y * nx + 1; x < nx - 1; x++, i++) {
          next[i] = blend(grid[i], grid[i - 1] + grid[i + 1] + grid[i - nx] + grid[i + nx] +
                                       grid[i - plane] + grid[i + plane]);
        }
      }
    }
  }
  expect("grid", in->download(), grid, 1e-4);
  return pass();
}
