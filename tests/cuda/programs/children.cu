// Kernels that launch kernels.
#include "check.h"

// The unit of time in these tests is a millisecond.
__global__ void work() { __nanosleep(1000000); }

__global__ void fill(int *row, int value) { row[threadIdx.x] = value + threadIdx.x; }
__global__ void fill_rows(int *all) { fill<<<1, 32>>>(all + 32 * threadIdx.x, 32 * threadIdx.x); }
CASE(rows) {
  int *all = zeros<int>(128);
  fill_rows<<<1, 4>>>(all);
  finish();
  for (int i = 0; i < 128; i++) CHECK(all[i] == i);
}

__global__ void halve(int *leaves, int depth) {
  if (depth == 0) atomicAdd(leaves, 1);
  if (depth > 0) halve<<<2, 1>>>(leaves, depth - 1);
}
CASE(recursion) {
  int *leaves = zeros<int>(1);
  halve<<<1, 1>>>(leaves, 5);
  finish();
  CHECK(*leaves == 32);
}

__global__ void append(int *digits, int digit) { *digits = 10 * *digits + digit; }
__global__ void append_through_child(int *digits, int digit) { append<<<1, 1>>>(digits, digit); }
__global__ void spell(int *digits) {
  append<<<1, 1, 0, cudaStreamTailLaunch>>>(digits, 5);
  append_through_child<<<1, 1>>>(digits, 1);
  append<<<1, 1>>>(digits, 2);
  cudaDeviceSynchronize();
  *digits = 10 * *digits + 3;
  append<<<1, 1>>>(digits, 4);
}
CASE(order) {
  int *digits = zeros<int>(1);
  spell<<<1, 1>>>(digits);
  append<<<1, 1>>>(digits, 6);
  finish();
  CHECK(*digits == 123456);
}

__global__ void count_down(int *left) {
  if (--*left) count_down<<<1, 1, 0, cudaStreamTailLaunch>>>(left);
}
CASE(long_chain) {
  int *left = zeros<int>(1);
  *left = 5000;
  count_down<<<1, 1>>>(left);
  finish();
  CHECK(*left == 0);
}

struct Large {
  int words[900];
};
__global__ void add_last(int *sum, Large large) { *sum += large.words[899]; }
__global__ void pass_large(int *sum) {
  Large large;
  large.words[899] = threadIdx.x;
  add_last<<<1, 1>>>(sum, large);
}
CASE(more_parameters_than_the_pool_holds) {
  int *sum = zeros<int>(1);
  pass_large<<<8, 64>>>(sum);
  finish();
  CHECK(*sum == 8 * 63 * 32);
}

__global__ void use_runtime(int *out) {
  int *own;
  out[0] = cudaMalloc(&own, 8);
  cudaMemsetAsync(own, 1, 4);
  cudaMemcpyAsync(out + 1, own, 4, cudaMemcpyDeviceToDevice);
  fill<<<1, 2000>>>(out, 0);
  cudaError_t error = cudaGetLastError();
  out[2] = error, out[3] = cudaGetLastError(), out[4] = *cudaGetErrorString(error);
}
CASE(runtime) {
  int *out = zeros<int>(5);
  use_runtime<<<1, 1>>>(out);
  finish();
  CHECK(out[0] == cudaSuccess && out[1] == 0x01010101);
  CHECK(out[2] == cudaErrorInvalidConfiguration && out[3] == cudaSuccess && out[4] == 'i');
}

enum Plan { ONE_STREAM, TWO_STREAMS, LATE, EARLY, AWAITED, TAIL };
__global__ void follow(Plan plan) {
  cudaStream_t stream = 0;
  if (plan == TWO_STREAMS) cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  if (plan == LATE) __nanosleep(1000000);
  work<<<1, 1, 0, plan == TAIL ? cudaStreamTailLaunch : 0>>>();
  if (plan <= TWO_STREAMS) work<<<1, 1, 0, stream>>>();
  if (plan == AWAITED) cudaDeviceSynchronize();
  if (plan >= EARLY) __nanosleep(1000000);
}
// The host's own launch follows the children.
#define TIMED(name, plan) \
  CASE(name) { follow<<<1, 1>>>(plan), work<<<1, 1>>>(), finish(); }
TIMED(one_stream, ONE_STREAM)
TIMED(two_streams, TWO_STREAMS)
TIMED(launched_late, LATE)
TIMED(launched_early, EARLY)
TIMED(awaited, AWAITED)
TIMED(tail, TAIL)
