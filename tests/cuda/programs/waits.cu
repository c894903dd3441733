// Kernels that wait for other blocks, for later calls and for the host.
#include <cooperative_groups.h>

#include <atomic>
#include <thread>

#include "check.h"

template <class T>
T *pinned(size_t count) {
  T *data;
  OK(cudaHostAlloc(&data, count * sizeof(T), cudaHostAllocMapped));
  return (T *)memset(data, 0, count * sizeof(T));
}

int *on_device(size_t count) {
  int *data;
  OK(cudaMalloc(&data, count * sizeof(int)));
  OK(cudaMemset(data, 0, count * sizeof(int)));
  return data;
}

cudaStream_t new_stream() {
  cudaStream_t stream;
  OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}

// The unit of time in these tests is 100 microseconds.
__device__ void work(int units) {
  for (int i = 0; i < units; i++) __nanosleep(100000);
}

// Each block in turn is the slow one.
__global__ void take_turns(bool meets) {
  for (int round = 0; round < gridDim.x; round++) {
    work(blockIdx.x == round);
    if (meets) cooperative_groups::this_grid().sync();
  }
}
void launch_turns(bool meets) {
  void *arguments[] = {&meets};
  OK(cudaLaunchCooperativeKernel((void *)take_turns, 4, 64, arguments));
  finish();
}
CASE(grid_barrier) { launch_turns(true); }
CASE(no_grid_barrier) { launch_turns(false); }

// The producer makes four items, and the consumer takes as long over each.
__global__ void pipeline(volatile int *made, int producer) {
  for (int item = 1; item <= 4; item++) {
    while (blockIdx.x != producer && *made < item) continue;
    work(1);
    if (blockIdx.x == producer) *made = item;
  }
}
CASE(producer_first) { pipeline<<<2, 1>>>(on_device(1), 0), finish(); }
CASE(producer_last) { pipeline<<<2, 1>>>(on_device(1), 1), finish(); }

__global__ void pipeline_in_block() {
  __shared__ volatile int made;
  made = 0;
  __syncthreads();
  while (threadIdx.x >= 32 && !made) continue;
  work(1);
  made = 1;
}
CASE(in_shared_memory) { pipeline_in_block<<<1, 64>>>(), finish(); }

// Were the order in which the lock was taken here kept, the blocks would run one after another.
__global__ void lock_twice(int *lock) {
  for (int round = 0; round < 2; round++) {
    while (*(volatile int *)lock || atomicCAS(lock, 0, 1)) continue;
    atomicExch(lock, 0);
    work(1);
  }
}
CASE(lock) { lock_twice<<<4, 1>>>(on_device(1)), finish(); }

__global__ void time_out(volatile int *flag) {
  for (int turn = 0; turn < 3 && !*flag; turn++) work(1);
}
CASE(nobody_writes) { time_out<<<1, 1>>>(on_device(1)), finish(); }

// Each block clears the count as it leaves the barrier, well before any adds to it.
__global__ void clear_and_count(int *count) {
  cooperative_groups::this_grid().sync();
  *(volatile int *)count = 0;
  for (int i = 0; i < 4; i++) __syncthreads();
  atomicAdd(count, 1);
}
CASE(blocks_leave_a_barrier_together) {
  int *count = zeros<int>(1);
  void *arguments[] = {&count};
  OK(cudaLaunchCooperativeKernel((void *)clear_and_count, 4, 64, arguments));
  finish();
  CHECK(*count == 256);
}

// While one block works within itself, the others only poll. That is no wait for the host.
__global__ void work_alone() {
  cooperative_groups::this_grid().sync();
  for (int i = 0; i < 100 * (blockIdx.x == 0); i++) __syncthreads();
  cooperative_groups::this_grid().sync();
}
CASE(one_block_works) {
  OK(cudaLaunchCooperativeKernel((void *)work_alone, 32, 32, nullptr));
  OK(cudaStreamQuery(0));
}

__global__ void serve(volatile int *box, int requests) {
  for (int request = 1; request <= requests; request++) {
    while (box[0] != request) continue;
    work(1);
    box[1] = 2 * request;
  }
}
void converse(volatile int *box) {
  cudaEvent_t served;
  OK(cudaEventCreate(&served));
  serve<<<1, 1>>>(box, 3);
  OK(cudaEventRecord(served));
  for (int request = 1; request <= 3; request++) {
    CHECK(cudaEventQuery(served) == cudaErrorNotReady && cudaStreamQuery(0) == cudaErrorNotReady);
    for (box[0] = request; box[1] != 2 * request;) continue;
  }
  OK(cudaEventSynchronize(served));
  finish();
}
CASE(host_through_pinned_memory) { converse(pinned<int>(2)); }
CASE(host_through_managed_memory) { converse(zeros<int>(2)); }

__global__ void serve_as_a_block(volatile int *box) {
  __shared__ int request;
  do {
    __syncthreads();
    if (threadIdx.x == 0) request = box[0];
    __syncthreads();
  } while (!request);
  box[1] = 2 * request;
}
CASE(host_with_barriers_in_the_loop) {
  volatile int *box = pinned<int>(2);
  serve_as_a_block<<<2, 64>>>(box);
  for (box[0] = 21; box[1] != 42;) continue;
}

__global__ void increment(volatile int *box) { box[1] += 1; }
CASE(later_calls_keep_their_order) {
  int *box = pinned<int>(2), *copy = on_device(1), answer = 0;
  serve<<<1, 1>>>(box, 1);
  increment<<<1, 1>>>(box);
  OK(cudaMemcpyAsync(copy, box + 1, 4, cudaMemcpyDefault));
  *(volatile int *)box = 1;
  OK(cudaMemcpy(&answer, copy, 4, cudaMemcpyDefault));
  CHECK(answer == 3);
}

__global__ void ask(volatile int *box) {
  work(2);
  box[0] = 1;
}
CASE(later_kernel) {
  int *box = on_device(2);
  cudaStream_t first = new_stream(), second = new_stream();
  finish();
  serve<<<1, 1, 0, first>>>(box, 1);
  ask<<<1, 1, 0, second>>>(box);
  finish();
}

// The kernel goes round two queues, and the main thread is waiting for it meanwhile.
__global__ void serve_either(int *queues) {
  int queue = 0;
  while (!atomicAdd(queues + queue, 0)) queue = 1 - queue;
}
CASE(another_thread_copies) {
  int *queues = on_device(2), *one = pinned<int>(1);
  cudaStream_t stream = new_stream();
  *one = 1;
  serve_either<<<2, 1>>>(queues);
  std::thread feeder([=] { OK(cudaMemcpyAsync(queues + 1, one, 4, cudaMemcpyDefault, stream)); });
  finish();
  feeder.join();
}

__global__ void count_until_stopped(volatile int *box) {
  while (!box[0]) box[1] = box[1] + 1;
}
CASE(host_stops_a_busy_kernel) {
  int *box = pinned<int>(2);
  count_until_stopped<<<1, 1>>>(box);
  *(volatile int *)box = 1;
  finish();
  CHECK(box[1] > 0);
}

__global__ void add_for_all(int *count) {
  for (int i = 0; i < 4000; i++) atomicAdd_system(count, 1);
}
CASE(atomics_with_the_host) {
  int *count = pinned<int>(1), added = 0;
  std::atomic<bool> is_over(false);
  std::thread adder([&] {
    for (; !is_over; added++) __atomic_fetch_add(count, 1, __ATOMIC_SEQ_CST);
  });
  add_for_all<<<4, 64>>>(count);
  finish();
  is_over = true;
  adder.join();
  CHECK(*count == added + 4000 * 256);
}

void never_served() { serve<<<1, 1>>>(pinned<int>(2), 1), finish(); }
bool listed_never = (cases["never_served"] = never_served);
