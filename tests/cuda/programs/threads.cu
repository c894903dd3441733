// Control flow, memory and cooperation. It is built both optimised and for debugging.
#include <cooperative_groups.h>
#include <cuda_fp16.h>

#include <algorithm>
#include <cassert>

#include "check.h"

namespace cg = cooperative_groups;
const unsigned ALL = 0xffffffff;

#define BOTH __host__ __device__
#define THREAD (blockIdx.x * blockDim.x + threadIdx.x)

// Runs a function in each thread, and on the host.
template <int (*function)(int)>
__global__ void apply(int *out) {
  out[THREAD] = function(THREAD);
}
template <int (*function)(int)>
void agrees() {
  int *out = managed<int>(150);
  apply<function><<<2, 75>>>(out);
  finish();
  for (int i = 0; i < 150; i++) CHECK(out[i] == function(i));
}

BOTH int winding(int i) {
  int sum = 0;
  for (int n = i + 1; n != 1; n = n % 2 ? 3 * n + 1 : n / 2) {
    switch (n % 9) {
      case 0:
        sum += 3;
      case 1:
        sum ^= n;
        break;
      case 2:
        continue;
      case 3:
        if (sum > 900) return -sum;
        break;
      case 4:
        sum *= 2;
        break;
      case 5:
        if (i % 7 == 0) goto done;
        break;
      default:
        sum -= i;
    }
    sum %= 1000;
  }
done:
  return sum;
}
CASE(divergence) { agrees<winding>(); }

struct Triple {
  char small;
  double wide;
  short rest[3];
};
BOTH __noinline__ Triple turn(Triple t, int *count) {
  ++*count;
  return {char(t.rest[1]), t.wide * 2, {t.small, t.rest[2], t.rest[0]}};
}
BOTH __noinline__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
BOTH __noinline__ int odd(int n);
BOTH __noinline__ int even(int n) { return n ? odd(n - 1) * 3 % 101 + n : 1; }
BOTH __noinline__ int odd(int n) { return n ? even(n - 1) * 5 % 103 - n : 2; }
struct Shape {
  BOTH virtual int area(int side) { return side * side; }
};
struct Strip : Shape {
  BOTH int area(int side) override { return side + fibonacci(side % 5); }
};
BOTH int calling(int i) {
  int count = 0, (*volatile choices[])(int) = {fibonacci, even, odd};
  Triple t = {char(i), i + 0.5, {1, short(-i), 3}};
  while (count < i % 4) t = turn(t, &count);
  Shape square;
  Strip strip;
  Shape *volatile shape = i % 3 ? &square : &strip;
  return t.small + int(t.wide) + t.rest[1] + 7 * choices[i % 3](i % 11) + shape->area(i);
}
CASE(calls) { agrees<calling>(); }

BOTH int stacked(int i) {
  int fixed[40], *more = (int *)alloca((i % 5 + 1) * sizeof(int));
  for (int j = 0; j < 40; j++) fixed[j * 7 % 40] = more[j % (i % 5 + 1)] = j + i;
  return fibonacci(i % 6) + fixed[i % 40] + more[i % 5];
}
CASE(local_memory) { agrees<stacked>(); }

__constant__ short weights[4] = {-1, 2, -3, 4};
__device__ int base[2] = {100, 200};
__device__ int *pointer = &base[1];

__global__ void spaces(int *out, Triple argument, const int4 *__restrict__ vectors) {
  __shared__ int fixed[64];
  extern __shared__ int dynamic[];
  int i = threadIdx.x, own = 9;
  fixed[i] = i, dynamic[i] = 1000 * i;
  __syncthreads();
  int *volatile generic = i % 3 == 0 ? &fixed[63 - i] : i % 3 == 1 ? &own : pointer;
  int4 vector = vectors[i % 2];
  out[i] = *generic + dynamic[63 - i] + weights[i % 4] + argument.rest[i % 3] + vector.w - vector.x;
  out[64 + i] = __isShared(generic) + 2 * __isLocal(generic) + 4 * __isGlobal(generic);
}
CASE(state_spaces) {
  int *out = managed<int>(128), weight[] = {-1, 2, -3, 4};
  int4 *vectors = managed<int4>(2);
  vectors[0] = {1, 0, 0, 11}, vectors[1] = {2, 0, 0, 22};
  spaces<<<1, 64, 256>>>(out, {0, 0, {5, 6, 7}}, vectors);
  finish();
  for (int i = 0; i < 64; i++) {
    int generic[] = {63 - i, 9, 200};
    CHECK(out[i] == generic[i % 3] + 1000 * (63 - i) + weight[i % 4] + 5 + i % 3 + 10 + i % 2 * 10);
    CHECK(out[64 + i] == 1 << i % 3);
  }
}

__global__ void scan(int *out) {
  __shared__ int sums[100];
  int i = threadIdx.x + 10 * threadIdx.y + 50 * threadIdx.z;
  if (i >= 100) return;
  sums[i] = i;
  for (int step = 1; step < 100; step *= 2) {
    __syncthreads();
    int before = i >= step ? sums[i - step] : 0;
    __syncthreads();
    sums[i] += before;
  }
  int votes = __syncthreads_count(i % 3 == 0) + 100 * __syncthreads_and(i < 99);
  out[i] = 1000 * sums[i] + votes + 200 * __syncthreads_or(i == 77);
}
__global__ void handover(int *out) {
  __shared__ int box[32];
  if (threadIdx.x < 32) {
    asm volatile("bar.sync 1, 64;" ::: "memory");
    out[threadIdx.x] = box[threadIdx.x];
  } else {
    box[threadIdx.x - 32] = threadIdx.x;
    asm volatile("bar.arrive 1, 64;" ::: "memory");
  }
}
CASE(barriers) {
  int *out = managed<int>(100);
  scan<<<1, dim3(10, 5, 3)>>>(out);
  finish();
  for (int i = 0; i < 100; i++) CHECK(out[i] == 500 * i * (i + 1) + 34 + 200);
  handover<<<1, 64>>>(out);
  finish();
  CHECK(out[0] == 32 && out[31] == 63);
}

struct Totals {
  int add, least, most, all, any, parity, swapped, swaps, shared;
  unsigned up, down, unsigned_most;
  unsigned long long wide;
  long long wide_least;
  float single;
  double precise;
  __half2 pair;
  __half half;
  unsigned short narrow;
};
__global__ void accumulate(Totals *t) {
  __shared__ int own;
  int i = THREAD;
  own = 0;
  __syncthreads();
  atomicAdd_block(&own, i);
  atomicSub(&t->add, i), atomicMin(&t->least, 50 - i), atomicMax(&t->most, 50 - i);
  atomicAnd(&t->all, ~(1 << i % 7)), atomicOr(&t->any, 1 << i % 9), atomicXor(&t->parity, i * i);
  atomicAdd_system(&t->swaps, atomicExch(&t->swapped, i));
  atomicInc(&t->up, 16), atomicDec(&t->down, 16), atomicMax(&t->unsigned_most, 50u - i);
  atomicAdd(&t->wide, 1ull << 31), atomicMin(&t->wide_least, -(1ll << 40) * i);
  atomicAdd(&t->single, 0.5f), atomicAdd(&t->precise, 0.25);
  atomicAdd(&t->pair, __half2(1, -2)), atomicAdd(&t->half, __half(3));
  for (unsigned short seen = 0, old; (old = atomicCAS(&t->narrow, seen, seen + 300)) != seen;)
    seen = old;
  __syncthreads();
  if (threadIdx.x == 0) atomicAdd(&t->shared, own);
}
CASE(atomics) {
  Totals *t = zeros<Totals>(1);
  t->all = -1;
  accumulate<<<2, 50>>>(t);
  finish();
  int parity = 0;
  for (int i = 0; i < 100; i++) parity ^= i * i;
  CHECK(t->add == -4950 && t->least == -49 && t->most == 50 && t->shared == 4950);
  CHECK(t->all == ~127 && t->any == 511 && t->parity == parity && t->swaps + t->swapped == 4950);
  CHECK(t->up == 100 % 17 && t->down == 17 - 100 % 17 && t->unsigned_most == ALL);
  CHECK(t->wide == 100ull << 31 && t->wide_least == -(99ll << 40) && t->narrow == 30000);
  CHECK(t->single == 50 && t->precise == 25 && float(t->half) == 300);
  CHECK(float(t->pair.x) == 100 && float(t->pair.y) == -200);
}

__global__ void exchange(unsigned (*out)[12]) {
  unsigned i = threadIdx.x, *own = out[i];
  own[0] = __shfl_sync(ALL, i, 11, 8);
  own[1] = __shfl_up_sync(ALL, i, 3, 16);
  own[2] = __shfl_down_sync(ALL, i, 5, 8);
  own[3] = __shfl_xor_sync(ALL, double(i), 9);
  own[4] = __ballot_sync(ALL, i % 4 == 1);
  own[5] = __any_sync(ALL, i == 3) + 2 * __all_sync(ALL, i != 3) + 4 * __uni_sync(ALL, i > 40);
  own[6] = __match_any_sync(ALL, (unsigned long long)(i / 8) << 32);
  int agreed;
  own[7] = __match_all_sync(i < 16 ? 0xffff : 0xffff0000, i < 17, &agreed) + !agreed;
  if (i % 2) {
    own[8] = __activemask();
    own[9] = __shfl_sync(0xaaaaaaaa, i, 7);
    own[10] = cg::coalesced_threads().thread_rank();
  }
  own[11] = __shfl_down(i, 1);
}
CASE(warp_functions) {
  auto out = (unsigned (*)[12])zeros<unsigned>(32 * 12);
  exchange<<<1, 32>>>(out);
  finish();
  for (unsigned i = 0; i < 32; i++) {
    unsigned odd = i % 2, expected[] = {i / 8 * 8 + 3,
                                        i % 16 < 3 ? i : i - 3,
                                        i % 8 < 3 ? i + 5 : i,
                                        i ^ 9,
                                        0x22222222,
                                        5,
                                        255u << i / 8 * 8,
                                        i < 16 ? 0xffffu : 1,
                                        odd * 0xaaaaaaaa,
                                        odd * 7,
                                        odd * (i / 2),
                                        std::min(i + 1, 31u)};
    for (int j = 0; j < 12; j++) CHECK(out[i][j] == expected[j]);
  }
}

__global__ void locked(int *lock, volatile int *sum) {
  while (atomicCAS(lock, 0, 1));
  *sum = *sum + THREAD;
  __threadfence();
  atomicExch(lock, 0);
}
// The last thread goes first.
__global__ void relay(volatile int *turn) {
  while (*turn != THREAD);
  *turn = THREAD - 1;
}
__global__ void relay_blocks(volatile int *turn) {
  while (__syncthreads_or(threadIdx.x == 40 && *turn != blockIdx.x));
  if (threadIdx.x == 0) *turn = blockIdx.x - 1;
}
// The lane that ends the wait has to pass the place where the two meet.
__global__ void overtake(volatile int *flag) {
  if (threadIdx.x == 0)
    while (*flag == 0);
  flag[threadIdx.x ^ 1] = 1;
}
CASE(waiting) {
  overtake<<<1, 2>>>(zeros<int>(2));
  int *words = zeros<int>(4);
  words[2] = 3 * 40 - 1, words[3] = 2;
  locked<<<2, 50>>>(words, words + 1);
  relay<<<3, 40>>>(words + 2);
  relay_blocks<<<3, 96>>>(words + 3);
  finish();
  CHECK(words[1] == 4950 && words[2] == -1 && words[3] == -1);
}

__global__ void rotate(int *values, unsigned *together) {
  cg::grid_group grid = cg::this_grid();
  for (int round = 0; round < 3; round++) {
    int next = values[(grid.thread_rank() + 70) % grid.size()];
    grid.sync();
    values[grid.thread_rank()] = next;
    grid.sync();
  }
  atomicAnd(together, __activemask());
}
CASE(grid_barrier) {
  int *values = managed<int>(320);
  unsigned *together = managed<unsigned>(1);
  for (int i = 0; i < 320; i++) values[i] = i;
  *together = ALL;
  void *arguments[] = {&values, &together};
  OK(cudaLaunchCooperativeKernel(rotate, 5, 64, arguments));
  finish();
  for (int i = 0; i < 320; i++) CHECK(values[i] == (i + 210) % 320);
  CHECK(*together == ALL);
  FAILS(cudaLaunchCooperativeKernel(rotate, 9999, 64, arguments),
        cudaErrorCooperativeLaunchTooLarge);
}

__global__ void take(int **kept) {
  kept[THREAD] = (int *)malloc(1000);
  if (kept[THREAD]) kept[THREAD][249] = THREAD;
}
__global__ void give(int **kept, int *count) {
  atomicAdd(count, kept[THREAD] && kept[THREAD][249] == THREAD);
  free(kept[THREAD]);
}
CASE(device_heap) {
  int **kept = managed<int *>(96), *count = zeros<int>(1);
  OK(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 64 << 10));
  for (int round = 0; round < 2; round++) {
    take<<<3, 32>>>(kept);
    give<<<3, 32>>>(kept, count);
  }
  finish();
  CHECK(*count == 2 * (65536 / 1008));
}

__global__ void speak() {
  printf("%d|%5.2f|%s|%llx|%c|%%\n", -1 - threadIdx.x, 1.5f, "text", 1ull << 40, 'z');
}
CASE(printing) {
  speak<<<1, 2>>>();
  finish();
}

__global__ void halo(int *data) {
  data[threadIdx.x] = ((volatile int *)data)[int(threadIdx.x) - 1] + 1;
}
void reads_before_the_start() {
  int *data = zeros<int>(2);
  data[0] = 5;
  halo<<<1, 2>>>(data);
  finish();
  CHECK(data[0] == 1 && data[1] == 6);
}
bool listed_stray = (cases["stray"] = reads_before_the_start);

__global__ void read_far(int *data) { *data = data[1 << 22]; }
bool listed_far = (cases["stray_far"] = [] { read_far<<<1, 1>>>(zeros<int>(1)); });
__global__ void read_word(const unsigned *word, unsigned *out) { *out = *word; }
CASE(load_across_the_end) {
  unsigned *out = zeros<unsigned>(1);
  char *bytes = (char *)memcpy(zeros<char>(3), "\1\2\3", 3);
  read_word<<<1, 1>>>((unsigned *)bytes, out);
  finish();
  CHECK(*out == 0x030201);
}

__global__ void meet_across_branches(int *out, int *evens) {
  if (threadIdx.x & 1) {
    out[threadIdx.x] = __shfl_xor_sync(~0u, threadIdx.x * 3, 1);
    out[32] = __ballot_sync(~0u, threadIdx.x == 5);
  } else {
    atomicAdd(evens, __shfl_xor_sync(~0u, threadIdx.x + 100, 1));
    atomicOr(evens + 1, __ballot_sync(~0u, threadIdx.x != 0 && threadIdx.x < 4));
  }
}
CASE(split_warp) {
  int *out = zeros<int>(35);
  meet_across_branches<<<1, 32>>>(out, out + 33);
  finish();
  CHECK(out[5] == 104 && out[33] == 768 && out[32] == 0x24 && out[34] == 0x24);
}

// The instruction, and what it gives for 0x80ff7f02, 0x0003fe05 and 0x11223344.
#define VIDEO(X)                                                 \
  X("vadd.s32.s32.s32 %0, %1.b3, %2.b0", -123)                   \
  X("vadd.u32.u32.u32.sat %0, %1, %1", ~0u)                      \
  X("vsub.u32.u32.u32.sat %0.b1, %1.b0, %2.b0, %3", 0x11220044)  \
  X("vsub.s32.u32.u32 %0.h1, %1.b0, %2.b0, %3", 0xfffd3344)      \
  X("vabsdiff.s32.s32.u32.add %0, %1.b2, %2.b1, %3", 0x11223443) \
  X("vmin.s32.s32.s32.max %0, %1, %2, %3", 0x11223344)           \
  X("vmax.s32.s32.s32 %0, %1.h1, %2.h0", -507)                   \
  X("vshl.u32.u32.u32.clamp %0, %1, %2.b1", 0)                   \
  X("vshr.s32.s32.u32.wrap %0, %1, %2.b1", -2)                   \
  X("vset.s32.u32.lt.add %0, %1, %2, %3", 0x11223345)            \
  X("vmad.s32.s32.u32 %0, -%1.b3, %2.b0, %3", 0x112235c4)        \
  X("vmad.u32.u32.u32.po.shr7 %0, %1.b1, %2.b2, %3", 0x224469)   \
  X("vset4.u32.u32.gt %0, %1, %2, %3", 0x01010000)               \
  X("vadd4.u32.u32.u32 %0.b20, %1.b0000, %2.b4567, %3", 0x11003302)
__global__ void video(unsigned *out, unsigned a, unsigned b, unsigned c) {
#define RUN(text, _) asm(text ";" : "=r"(*out++) : "r"(a), "r"(b), "r"(c));
  VIDEO(RUN)
}
CASE(video_instructions) {
  unsigned *out = zeros<unsigned>(20);
  video<<<1, 1>>>(out, 0x80ff7f02, 0x0003fe05, 0x11223344);
  finish();
#define COMPARE(text, wanted) CHECK(text && *out++ == unsigned(wanted));
  VIDEO(COMPARE)
}

// Data races that a GPU survives, because its warps keep about the same pace.
__global__ void replace_late(unsigned *out, int *seen, int jobs) {
  __shared__ volatile int job;
  for (int round = 0; round < jobs; round++) {
    if (threadIdx.x == 0) job = round;
    __syncthreads();
    seen[round * blockDim.x + threadIdx.x] = job;
    unsigned x = threadIdx.x;
    for (int i = 0; i < 300; i++) x = (x ^ x >> 7) * 2654435761u;
    ((volatile unsigned *)out)[threadIdx.x] = x;
  }
}

__global__ void read_late(unsigned *out) {
  __shared__ volatile unsigned early;
  unsigned x = threadIdx.x;
  if (threadIdx.x == blockDim.x - 1) early = 7;
  for (int i = 0; i < 300; i++) x = (x ^ x >> 7) * 2654435761u;
  if (threadIdx.x == 0) out[0] = early + (x != 0);
}

// Each row of the block computes the same sums, as in PolyBench's MVT.
__global__ void add_in_every_warp(int *sums, const int *terms, int count) {
  for (int i = 0; i < count; i++) sums[threadIdx.x] += terms[i];
}

CASE(pace) {
  int *seen = zeros<int>(4 * 128), *sums = zeros<int>(32), *terms = zeros<int>(50);
  unsigned *out = zeros<unsigned>(128);
  for (int i = 0; i < 50; i++) terms[i] = 1;
  replace_late<<<1, 128>>>(out, seen, 4);
  read_late<<<1, 128>>>(out);
  add_in_every_warp<<<1, dim3(32, 8)>>>(sums, terms, 50);
  finish();
  for (int i = 0; i < 4 * 128; i++) CHECK(seen[i] == i / 128);
  CHECK(out[0] == 7);
  for (int i = 0; i < 32; i++) CHECK(sums[i] == 50);
}

// Each of these ends the program with a message.
__global__ void misbehave(int how, int *data) {
  __shared__ int few[8];
  volatile int own[4] = {};
  if (blockIdx.x == 1 && threadIdx.x == 37) switch (how) {
      case 0:
        data[100] = 1;
        break;
      case 1:
        *data = ((volatile int *)few)[how + 263];
        break;
      case 2:
        *data = own[*data + 100000];
        break;
      case 3:
        *(int *)((char *)data + how) = 1;
        break;
      case 4:
        asm volatile("txq.width.b32 %0, [%1];" : "=r"(*data) : "l"(1ull));
        break;  // Unsupported.
      case 5:
        while (((volatile int *)data)[1] == 0) ++*data;
        break;
      case 6:
        assert(how < 6);
        break;
      case 7:
        *data = even(-1);
        break;
      case 8:
        free(data);
        break;
      case 9:
        asm volatile("bar.sync 2;");
        break;
    }
  __syncthreads();
}
#define FAULT(name, how) \
  CASE(name) { misbehave<<<2, 64>>>(how, zeros<int>(100)); }
FAULT(global_bounds, 0)
FAULT(shared_bounds, 1)
FAULT(local_bounds, 2)
FAULT(misaligned, 3)
FAULT(unsupported, 4)
FAULT(endless, 5)
FAULT(assertion, 6)
FAULT(overflow, 7)
FAULT(bad_free, 8)
FAULT(deadlock, 9)

CASE(handled_assertion) {
  int *data = zeros<int>(100);
  misbehave<<<2, 64>>>(6, data);
  CHECK(cudaDeviceSynchronize() == cudaErrorAssert);
  FAILS(cudaMemset(data, 0, 4), cudaErrorAssert);
  OK(cudaDeviceReset());
  misbehave<<<2, 64>>>(-1, data);
  finish();
}
bool listed_ignored = (cases["ignored_assertion"] = [] {
  int *data = zeros<int>(100);
  misbehave<<<2, 64>>>(6, data);
  cudaDeviceSynchronize();
  misbehave<<<2, 64>>>(-1, data);
});

__global__ void never_released(int *lock, int *tries) {
  while (atomicCAS(lock, 0, 1))
    if (tries) tries[threadIdx.x]++;
}
#define LOCKED(name, tries) \
  CASE(name) { never_released<<<4, 64>>>(zeros<int>(1), tries); }
LOCKED(locked, nullptr)
LOCKED(locked_and_counting, zeros<int>(64))
