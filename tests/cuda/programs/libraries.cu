// Thrust, and through it CUB's radix sort and its scan, whose blocks wait for each other.
// From sm_80 on, its transform uses asynchronous copies.
#include <thrust/execution_policy.h>
#include <thrust/scan.h>
#include <thrust/sort.h>
#include <thrust/transform.h>

#include <algorithm>
#include <cub/block/block_reduce.cuh>
#include <numeric>
#include <vector>

#include "check.h"

CASE(thrust_and_cub) {
  std::vector<unsigned> host(20000);
  unsigned *device = managed<unsigned>(host.size()), *end = device + host.size();
  for (unsigned i = 0; i < host.size(); i++) device[i] = host[i] = i * 2654435761u;
  thrust::sort(thrust::device, device, end);
  thrust::inclusive_scan(thrust::device, device, end, device);
  thrust::transform(thrust::device, device, end, device, cuda::std::bit_not<unsigned>());
  for (unsigned *each = device; each != end; each++) *each = ~*each;
  std::sort(host.begin(), host.end());
  std::partial_sum(host.begin(), host.end(), host.begin());
  CHECK(std::equal(device, end, host.begin()));
}

// In nvcc's own code, this makes the names `cuda` and `cub` ambiguous.
using namespace thrust;

struct Twice : unary_function<int, int> {
  __device__ result_type operator()(argument_type value) const { return 2 * value; }
};
__global__ void largest(int *out) {
  using Reduce = ::cub::BlockReduce<int, 64>;
  __shared__ Reduce::TempStorage storage;
  int most = Reduce(storage).Reduce(Twice()(threadIdx.x), ::cub::Max());
  if (threadIdx.x == 0) *out = most;
}
CASE(old_functors) {
  int *out = zeros<int>(1);
  largest<<<1, 64>>>(out);
  finish();
  CHECK(*out == 126);
}
