// A fixed 3 x 3 filter over an image, with a thread for each pixel.
// small: 128 128
// default: 1024 1024
// large: 3072 3072
#include "common.h"

__host__ __device__ inline float filtered(const float *centre, int columns) {
  float sum = 0;
  for (int tap = 0; tap < 9; tap++) {
    sum += 0.1f * (tap + 1) * centre[(tap / 3 - 1) * columns + tap % 3 - 1];
  }
  return sum;
}

__global__ void convolve(const float *in, float *out, int rows, int columns) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < 1 || x >= columns - 1 || y < 1 || y >= rows - 1) return;
  out[y * columns + x] = filtered(in + y * columns + x, columns);
}

int main(int argc, char **argv) {
  Arguments arguments(argc, argv);
  int rows = arguments.next("rows", 65536), columns = arguments.last("columns", 65536);
  require(rows >= 3 && columns >= 3, "the image must be at least 3 x 3");
  std::vector<float> image = Random(1).units(elements(rows, columns));

  DeviceArray<float> in(image), out(image.size());
  dim3 grid(blocks_for(columns, 32), blocks_for(rows, 8));
  convolve<<<grid, dim3(32, 8)>>>(in, out, rows, columns);

  std::vector<float> got = out.download();
  for (int y = 1; y < rows - 1; y++) {
    for (int i = y * columns + 1; i < (y + 1) * columns - 1; i++) {
      expect_one("pixel", i, got[i], filtered(&image[i], columns), 1e-5);
    }
  }
  return pass();
}
