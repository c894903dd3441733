// A fixed 11-tap filter in a 3 x 3 x 3 window over a volume, with a launch for each plane.
// small: 64 32 8
// default: 256 256 16
// large: 512 512 36
#include "common.h"

// The window's eight corners, and the three points of a line through its centre.
__host__ __device__ inline float filtered(const float *centre, int row, int plane) {
  float sum = 3 * centre[-row] + 6 * centre[0] + 9 * centre[row];
  for (int corner = 0; corner < 8; corner++) {
    int offset = (corner & 4 ? plane : -plane) + (corner & 2 ? row : -row) + (corner & 1 ? 1 : -1);
    sum += (corner + 1) * centre[offset];
  }
  return sum;
}

__global__ void convolve_plane(const float *in, float *out, int nx, int ny, int z) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < 1 || x >= nx - 1 || y < 1 || y >= ny - 1) return;
  int i = (z * ny + y) * nx + x;
  out[i] = filtered(in + i, nx, nx * ny);
}

int main(int argc, char **argv) {
  Arguments arguments(argc, argv);
  int nx = arguments.next("width", 65536), ny = arguments.next("height", 65536);
  int nz = arguments.last("depth", 65536);
  require(nx >= 3 && ny >= 3 && nz >= 3, "the volume must be at least 3 x 3 x 3");
  std::vector<float> volume = Random(1).units(elements(nx, ny, nz));

  DeviceArray<float> in(volume), out(volume.size());
  dim3 grid(blocks_for(nx, 32), blocks_for(ny, 8));
  for (int z = 1; z < nz - 1; z++) convolve_plane<<<grid, dim3(32, 8)>>>(in, out, nx, ny, z);

  std::vector<float> got = out.download();
  for (int z = 1; z < nz - 1; z++) {
    for (int y = 1; y < ny - 1; y++) {
      for (int x = 1, i = (z * ny + y) * nx + 1; x < nx - 1; x++, i++) {
        expect_one("voxel", i, got[i], filtered(&volume[i], nx, nx * ny), 1e-5);
      }
    }
  }
  return pass();
}
