// Single-source shortest paths on a road-like graph, by rounds of Bellman-Ford over every node.
// small: 2048 4 8
// default: 303104 2 1
// large: 1703936 4 4
#include "common.h"
#include "sparse.h"

constexpr int BLOCK = 64;
constexpr int UNREACHED = 1 << 30;

// A node's row lists the edges that lead to it.
__host__ __device__ inline int shortest(const int *first, const int *from, const int *weight,
                                        const int *distance, int node) {
  int best = distance[node], end = first[node + 1];
  for (int i = first[node]; i < end; i++) best = min(best, distance[from[i]] + weight[i]);
  return best;
}

__global__ void start(int *before, int *after, int source, int count) {
  int node = blockIdx.x * BLOCK + threadIdx.x;
  if (node < count) before[node] = after[node] = node == source ? 0 : UNREACHED;
}

__global__ void assign(int *before, const int *after, int count) {
  int node = blockIdx.x * BLOCK + threadIdx.x;
  if (node < count) before[node] = after[node];
}

__global__ void relax(const int *first, const int *from, const int *weight, const int *before,
                      int *after, int count) {
  int node = blockIdx.x * BLOCK + threadIdx.x;
  if (node < count) after[node] = shortest(first, from, weight, before, node);
}

__global__ void compare(const int *before, const int *after, int *changed, int count) {
  int node = blockIdx.x * BLOCK + threadIdx.x;
  if (node < count && before[node] != after[node]) *changed = true;
}

int main(int argc, char **argv) {
  Arguments arguments(argc, argv);
  int count = arguments.next("nodes", MOST), degree = arguments.next("mean degree", 4096);
  int rounds = arguments.last("most rounds", 1000000);
  Random random(1);
  // When a square map is numbered by rows, neighbours are at most a row apart.
  Sparse graph(count, degree, static_cast<int>(std::sqrt(count)), random);
  std::vector<int> weight(graph.entries());
  for (int &value : weight) value = 1 + random.below(100);
  int source = graph.column[graph.first[count / 2]];

  DeviceArray<int> first(graph.first), from(graph.column), device_weight(weight);
  DeviceArray<int> before(count), after(count), changed(1);
  int blocks = blocks_for(count, BLOCK);
  start<<<blocks, BLOCK>>>(before, after, source, count);
  for (int round = 0; round < rounds; round++) {
    changed.upload({false});
    assign<<<blocks, BLOCK>>>(before, after, count);
    relax<<<blocks, BLOCK>>>(first, from, device_weight, before, after, count);
    compare<<<blocks, BLOCK>>>(before, after, changed, count);
    if (!changed.download()[0]) break;
  }

  std::vector<int> distance(count, UNREACHED), previous;
  distance[source] = 0;
  for (int round = 0; round < rounds && distance != previous; round++) {
    previous = distance;
    for (int node = 0; node < count; node++) {
      distance[node] =
          shortest(graph.first.data(), graph.column.data(), weight.data(), previous.data(), node);
    }
  }
  expect("distance", after.download(), distance);
  return pass();
}
