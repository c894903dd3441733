// Point and range queries on a B+ tree, with a block for each query and a thread for each key.
// small: 20000 64 32
// default: 420000 6000 3600
// large: 3600000 100000 60000
#include <algorithm>
#include <climits>

#include "common.h"

constexpr int ORDER = 256;
// Inserting keys in order leaves every node half full.
constexpr int FILL = ORDER / 2;
constexpr int MOST_RANGE = 3000;

// Slot i covers keys[i] up to keys[i + 1]. It names a child, or in a leaf a record.
struct Node {
  int slots[ORDER + 1], keys[ORDER + 1];
};

// Every thread tests one slot, and the one that covers `key` tells the block.
__device__ void follow(const Node &node, int key, int *found) {
  int t = threadIdx.x;
  if (node.keys[t] <= key && key < node.keys[t + 1]) *found = node.slots[t];
}

__global__ void find(const Node *nodes, int height, const int *records, const int *keys,
                     int *answers) {
  __shared__ int next;
  int key = keys[blockIdx.x], at = 0;
  for (int level = 0; level < height; level++) {
    follow(nodes[at], key, &next);
    __syncthreads();
    at = next;
    __syncthreads();
  }
  if (threadIdx.x == 0) answers[blockIdx.x] = records[at];
}

__global__ void find_range(const Node *nodes, int height, const int *lows, const int *highs,
                           int *starts, int *lengths) {
  __shared__ int next_low, next_high;
  int low = lows[blockIdx.x], high = highs[blockIdx.x], low_at = 0, high_at = 0;
  for (int level = 0; level < height; level++) {
    follow(nodes[low_at], low, &next_low);
    follow(nodes[high_at], high, &next_high);
    __syncthreads();
    low_at = next_low;
    high_at = next_high;
    __syncthreads();
  }
  if (threadIdx.x != 0) return;
  starts[blockIdx.x] = low_at;
  lengths[blockIdx.x] = high_at - low_at + 1;
}

// Lays the levels out from the root down, and gives their number.
int build(const std::vector<int> &keys, std::vector<Node> &nodes) {
  long count = keys.size(), span = 1;
  int height = 1;
  for (; span * FILL < count; span *= FILL) height++;
  // Each slot of a level covers `span` keys.
  for (; span > 0; span /= FILL) {
    int slots = blocks_for(count, span), level_start = nodes.size();
    Node empty = {};
    std::fill_n(empty.keys, ORDER + 1, INT_MAX);
    nodes.resize(level_start + blocks_for(slots, FILL), empty);
    int first_target = span > 1 ? nodes.size() : 0;
    for (int i = 0; i < slots; i++) {
      nodes[level_start + i / FILL].keys[i % FILL] = keys[i * span];
      nodes[level_start + i / FILL].slots[i % FILL] = first_target + i;
    }
  }
  return height;
}

int main(int argc, char **argv) {
  Arguments arguments(argc, argv);
  int count = arguments.next("keys", 1 << 25), points = arguments.next("point queries", 1 << 24);
  int ranges = arguments.last("range queries", 1 << 24);
  Random random(1);
  std::vector<int> keys(count), records(count), sought, answers, lows, highs, starts, lengths;
  for (int i = 0; i < count; i++) {
    keys[i] = 4 * i + random.below(4);
    records[i] = random.below(INT_MAX);
  }
  for (int i = 0; i < points; i++) {
    int at = random.below(count);
    sought.push_back(keys[at]);
    answers.push_back(records[at]);
  }
  for (int i = 0; i < ranges; i++) {
    int start = random.below(count), length = std::min(MOST_RANGE, count - start);
    lows.push_back(keys[start]);
    highs.push_back(keys[start + length - 1]);
    starts.push_back(start);
    lengths.push_back(length);
  }
  std::vector<Node> nodes;
  int height = build(keys, nodes);

  DeviceArray<Node> tree(nodes);
  DeviceArray<int> device_records(records), device_sought(sought), device_answers(points);
  DeviceArray<int> device_lows(lows), device_highs(highs);
  DeviceArray<int> device_starts(ranges), device_lengths(ranges);
  find<<<points, ORDER>>>(tree, height, device_records, device_sought, device_answers);
  find_range<<<ranges, ORDER>>>(tree, height, device_lows, device_highs, device_starts,
                                device_lengths);

  expect("answer", device_answers.download(), answers);
  expect("range start", device_starts.download(), starts);
  expect("range length", device_lengths.download(), lengths);
  return pass();
}
