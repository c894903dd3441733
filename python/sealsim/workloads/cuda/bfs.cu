// Breadth-first search of a random graph, a level at a time, with a thread for each node.
// small: 4096 6
// default: 220000 6
// large: 2000000 6
#include "common.h"
#include "sparse.h"

constexpr int BLOCK = 512;

struct Node {
  int first_edge, edges;
};

__global__ void expand(const Node *nodes, const int *edges, char *frontier, char *reached,
                       const char *visited, int *level, int count) {
  int node = blockIdx.x * BLOCK + threadIdx.x;
  if (node >= count || !frontier[node]) return;
  frontier[node] = false;
  Node mine = nodes[node];
  int next_level = level[node] + 1;
  for (int i = mine.first_edge; i < mine.first_edge + mine.edges; i++) {
    int neighbour = edges[i];
    if (visited[neighbour]) continue;
    level[neighbour] = next_level;
    reached[neighbour] = true;
  }
}

__global__ void advance(char *frontier, char *reached, char *visited, char *more, int count) {
  int node = blockIdx.x * BLOCK + threadIdx.x;
  if (node >= count || !reached[node]) return;
  frontier[node] = visited[node] = *more = true;
  reached[node] = false;
}

int main(int argc, char **argv) {
  Arguments arguments(argc, argv);
  int count = arguments.next("nodes", MOST), degree = arguments.last("mean degree", 4096);
  Random random(1);
  Sparse graph(count, degree, count, random);
  std::vector<Node> nodes(count);
  for (int i = 0; i < count; i++) nodes[i] = {graph.first[i], graph.length(i)};
  std::vector<char> none(count), source(count);
  std::vector<int> level(count, -1);
  source[0] = true;
  level[0] = 0;

  DeviceArray<Node> device_nodes(nodes);
  DeviceArray<int> edges(graph.column);
  DeviceArray<char> frontier(source), reached(none), visited(source);
  DeviceArray<int> device_level(level);
  DeviceArray<char> more(1);
  int blocks = blocks_for(count, BLOCK);
  do {
    more.upload({false});
    expand<<<blocks, BLOCK>>>(device_nodes, edges, frontier, reached, visited, device_level, count);
    advance<<<blocks, BLOCK>>>(frontier, reached, visited, more, count);
  } while (more.download()[0]);

  std::vector<int> queue = {0};
  for (size_t head = 0; head < queue.size(); head++) {
    int node = queue[head];
    for (int i = graph.first[node]; i < graph.first[node + 1]; i++) {
      int neighbour = graph.column[i];
      if (level[neighbour] >= 0) continue;
      level[neighbour] = level[node] + 1;
      queue.push_back(neighbour);
    }
  }
  expect("level", device_level.download(), level);
  return pass();
}
