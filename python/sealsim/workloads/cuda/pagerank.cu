// PageRank of a random graph by power iteration, with a thread or a warp for each page.
// small: 2048 6 3
// default: 300000 2 1
// large: 1250000 6 4
#include "common.h"
#include "sparse.h"

// The threads of a block, with a warp for each page and with a thread for each.
constexpr int BLOCK = 128, PAGES_IN_BLOCK = 256;
constexpr int WARP = 32;
constexpr float DAMPING = 0.85f;

__host__ __device__ inline float damped(float inflow, int pages) {
  return (1 - DAMPING) / pages + DAMPING * inflow;
}

// A page's row lists the pages that link to it, each with the share of its rank that it passes on.
__global__ void rank_by_thread(const int *first, const int *from, const float *share,
                               const float *rank, float *next, int pages) {
  int page = blockIdx.x * PAGES_IN_BLOCK + threadIdx.x;
  if (page >= pages) return;
  next[page] = damped(row_product(from, share, rank, first[page], first[page + 1], 1), pages);
}

__global__ void rank_by_warp(const int *first, const int *from, const float *share,
                             const float *rank, float *next, int pages) {
  int page = blockIdx.x * (BLOCK / WARP) + threadIdx.x / WARP, lane = threadIdx.x % WARP;
  if (page >= pages) return;
  float inflow = row_product(from, share, rank, first[page] + lane, first[page + 1], WARP);
  for (int gap = WARP / 2; gap > 0; gap /= 2) inflow += __shfl_down_sync(~0u, inflow, gap);
  if (lane == 0) next[page] = damped(inflow, pages);
}

int main(int argc, char **argv) {
  Arguments arguments(argc, argv);
  int pages = arguments.next("pages", MOST), degree = arguments.next("mean degree", 4096);
  int iterations = arguments.next("iterations", 10000);
  bool by_warp = arguments.last_is("warp", "thread");
  Random random(1);
  Sparse graph(pages, degree, pages, random);
  std::vector<int> links_out(pages);
  for (int page : graph.column) links_out[page]++;
  std::vector<float> share, rank(pages, 1.0f / pages);
  for (int page : graph.column) share.push_back(1.0f / links_out[page]);

  DeviceArray<int> first(graph.first), from(graph.column);
  DeviceArray<float> device_share(share), even(rank), odd(pages);
  DeviceArray<float> *in = &even, *out = &odd;
  auto kernel = by_warp ? rank_by_warp : rank_by_thread;
  int blocks = blocks_for(pages, by_warp ? BLOCK / WARP : PAGES_IN_BLOCK);
  int threads = by_warp ? BLOCK : PAGES_IN_BLOCK;
  for (int i = 0; i < iterations; i++, std::swap(in, out)) {
    kernel<<<blocks, threads>>>(first, from, device_share, *in, *out, pages);
  }

  for (int i = 0; i < iterations; i++) {
    rank = graph.times(share, rank);
    for (float &value : rank) value = damped(value, pages);
  }
  expect("rank", in->download(), rank, 1e-4);
  return pass();
}
