// The cheapest paths down a grid, with several rows in each launch on overlapping strips.
// small: 1000 21 8
// default: 50000 41 20
// large: 180000 101 20
#include <utility>

#include "common.h"

constexpr int BLOCK = 256;

// Each row spoils one more cell at both ends of the strip, so strips overlap by `steps` cells.
__global__ void descend(const int *wall, const int *in, int *out, int columns, int steps) {
  __shared__ int cost[BLOCK];
  int t = threadIdx.x, x = blockIdx.x * (BLOCK - 2 * steps) - steps + t;
  bool on_grid = x >= 0 && x < columns;
  int margin = min(t, BLOCK - 1 - t), left = t - (x > 0), right = t + (x < columns - 1);
  int mine = on_grid ? in[x] : 0;
  for (int step = 0; step < steps; step++) {
    cost[t] = mine;
    __syncthreads();
    if (on_grid && margin > step) {
      mine = wall[step * columns + x] + min(mine, min(cost[left], cost[right]));
    }
    __syncthreads();
  }
  if (on_grid && margin >= steps) out[x] = mine;
}

int main(int argc, char **argv) {
  Arguments arguments(argc, argv);
  int columns = arguments.next("columns", MOST), rows = arguments.next("rows", 1 << 20);
  int height = arguments.last("rows in a launch", BLOCK / 2 - 1);
  require(rows >= 2, "the grid must have at least 2 rows");
  Random random(1);
  std::vector<int> wall(elements(rows - 1, columns)), cost(columns), next(columns);
  for (int &value : cost) value = random.below(10);
  for (int &value : wall) value = random.below(10);

  DeviceArray<int> even(cost), odd(columns), device_wall(wall);
  DeviceArray<int> *in = &even, *out = &odd;
  for (int row = 0; row < rows - 1; row += height, std::swap(in, out)) {
    int steps = min(height, rows - 1 - row), blocks = blocks_for(columns, BLOCK - 2 * steps);
    descend<<<blocks, BLOCK>>>(device_wall + row * columns, *in, *out, columns, steps);
  }

  for (int row = 0; row < rows - 1; row++, cost.swap(next)) {
    for (int x = 0; x < columns; x++) {
      int beside = min(cost[max(x - 1, 0)], cost[min(x + 1, columns - 1)]);
      next[x] = wall[row * columns + x] + min(cost[x], beside);
    }
  }
  expect("cost", in->download(), cost);
  return pass();
}
