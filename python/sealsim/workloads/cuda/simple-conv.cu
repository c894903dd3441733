// A padded integer image convolved with a square mask that is read from global memory.
// small: 96 64 5
// default: 1024 1024 3
// large: 3072 3072 5
#include "common.h"

constexpr int BLOCK = 256;

__host__ __device__ inline unsigned convolved(const unsigned *image, const float *mask, int columns,
                                              int side, int pixel) {
  int pitch = columns + side - 1, corner = pixel / columns * pitch + pixel % columns;
  float sum = 0.5f;
  for (int y = 0; y < side; y++) {
    for (int x = 0; x < side; x++)
      sum = fmaf(image[corner + y * pitch + x], mask[y * side + x], sum);
  }
  return static_cast<unsigned>(sum);
}

__global__ void convolve(const unsigned *image, const float *mask, unsigned *out, int columns,
                         int side, int pixels) {
  int pixel = blockIdx.x * BLOCK + threadIdx.x;
  if (pixel < pixels) out[pixel] = convolved(image, mask, columns, side, pixel);
}

int main(int argc, char **argv) {
  Arguments arguments(argc, argv);
  int rows = arguments.next("rows", 65536), columns = arguments.next("columns", 65536);
  int side = arguments.last("side of the mask", 63);
  Random random(1);
  std::vector<unsigned> image(elements(rows + side - 1, columns + side - 1));
  for (unsigned &pixel : image) pixel = random.below(256);
  std::vector<float> mask = random.units(side * side);
  int pixels = rows * columns;

  DeviceArray<unsigned> device_image(image), out(pixels);
  DeviceArray<float> device_mask(mask);
  convolve<<<blocks_for(pixels, BLOCK), BLOCK>>>(device_image, device_mask, out, columns, side,
                                                 pixels);

  std::vector<unsigned> got = out.download();
  for (int i : sample(pixels)) {
    expect_one("pixel", i, got[i], convolved(image.data(), mask.data(), columns, side, i));
  }
  return pass();
}
