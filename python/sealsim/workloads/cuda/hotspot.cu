// The temperature of a chip over time, with several steps in each launch on overlapping tiles.
// small: 64 64 2 4
// default: 848 848 2 4
// large: 2560 2560 2 8
#include <algorithm>

#include "common.h"

constexpr int TILE = 16;
constexpr float AMBIENT = 80;
// The share of a temperature difference that flows in one step, along the die and out of it.
constexpr float LATERAL = 0.1f, VERTICAL = 0.01f;

__host__ __device__ inline float heated(float centre, float neighbours, float power) {
  return centre + power + LATERAL * (neighbours - 4 * centre) + VERTICAL * (AMBIENT - centre);
}

// Each step spoils one more ring of the tile, so tiles overlap by `steps` cells on every side.
__global__ void advance(const float *power, const float *in, float *out, int rows, int columns,
                        int steps) {
  __shared__ float now[TILE][TILE], next[TILE][TILE], heat[TILE][TILE];
  int tx = threadIdx.x, ty = threadIdx.y, core = TILE - 2 * steps;
  int x = blockIdx.x * core - steps + tx, y = blockIdx.y * core - steps + ty;
  bool on_chip = x >= 0 && x < columns && y >= 0 && y < rows;
  if (on_chip) {
    now[ty][tx] = in[y * columns + x];
    heat[ty][tx] = power[y * columns + x];
  }
  __syncthreads();

  int ring = min(min(tx, TILE - 1 - tx), min(ty, TILE - 1 - ty));
  int west = tx - (x > 0), east = tx + (x < columns - 1);
  int north = ty - (y > 0), south = ty + (y < rows - 1);
  for (int step = 1;; step++) {
    bool valid = on_chip && ring >= step;
    if (valid) {
      float around = now[ty][west] + now[ty][east] + now[north][tx] + now[south][tx];
      next[ty][tx] = heated(now[ty][tx], around, heat[ty][tx]);
    }
    if (step == steps) break;
    __syncthreads();
    if (valid) now[ty][tx] = next[ty][tx];
    __syncthreads();
  }
  if (on_chip && ring >= steps) out[y * columns + x] = next[ty][tx];
}

int main(int argc, char **argv) {
  Arguments arguments(argc, argv);
  int rows = arguments.next("rows", 65536), columns = arguments.next("columns", 65536);
  int height = arguments.next("steps in a launch", TILE / 2 - 1);
  int steps = arguments.last("steps", 10000), cells = elements(rows, columns);
  Random random(1);
  std::vector<float> power = random.units(cells), temperature = random.units(cells);
  for (float &value : temperature) value = AMBIENT + 20 * value;

  DeviceArray<float> even(temperature), odd(cells), device_power(power);
  DeviceArray<float> *in = &even, *out = &odd;
  for (int done = 0; done < steps; done += height, std::swap(in, out)) {
    int now = std::min(height, steps - done), core = TILE - 2 * now;
    dim3 grid(blocks_for(columns, core), blocks_for(rows, core));
    advance<<<grid, dim3(TILE, TILE)>>>(device_power, *in, *out, rows, columns, now);
  }

  std::vector<float> next(cells);
  for (int step = 0; step < steps; step++, temperature.swap(next)) {
    for (int y = 0; y < rows; y++) {
      for (int x = 0; x < columns; x++) {
        const float *cell = &temperature[y * columns + x];
        float around = cell[-(x > 0)] + cell[x < columns - 1] + cell[y > 0 ? -columns : 0] +
                       cell[y < rows - 1 ? columns : 0];
        next[y * columns + x] = heated(*cell, around, power[y * columns + x]);
      }
    }
  }
  expect("temperature", in->download(), temperature, 1e-4);
  return pass();
}
