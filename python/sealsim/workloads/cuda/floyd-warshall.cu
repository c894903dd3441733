// All-pairs shortest paths on a dense graph, with a launch for each intermediate node.
// small: 32 32
// default: 1024 2
// large: 3072 16
#include "common.h"

constexpr int TILE = 16;

// Row k and column k do not change in pass k, so the update can be in place.
__host__ __device__ inline void relax(int *distance, int *via, int nodes, int from, int to, int k) {
  int through = distance[from * nodes + k] + distance[k * nodes + to];
  if (through >= distance[from * nodes + to]) return;
  distance[from * nodes + to] = through;
  via[from * nodes + to] = k;
}

__global__ void relax_all(int *distance, int *via, int nodes, int k) {
  relax(distance, via, nodes, blockIdx.y * TILE + threadIdx.y, blockIdx.x * TILE + threadIdx.x, k);
}

int main(int argc, char **argv) {
  Arguments arguments(argc, argv);
  int nodes = arguments.next("nodes", 16384, TILE), passes = arguments.last("passes", nodes);
  Random random(1);
  std::vector<int> distance(nodes * nodes), via(nodes * nodes, -1);
  for (int &value : distance) value = 1 + random.below(200);
  for (int i = 0; i < nodes; i++) distance[i * nodes + i] = 0;

  DeviceArray<int> device_distance(distance), device_via(via);
  for (int k = 0; k < passes; k++) {
    relax_all<<<dim3(nodes / TILE, nodes / TILE), dim3(TILE, TILE)>>>(device_distance, device_via,
                                                                      nodes, k);
  }

  for (int k = 0; k < passes; k++) {
    for (int from = 0; from < nodes; from++) {
      for (int to = 0; to < nodes; to++) relax(distance.data(), via.data(), nodes, from, to, k);
    }
  }
  expect("distance", device_distance.download(), distance);
  expect("via", device_via.download(), via);
  return pass();
}
