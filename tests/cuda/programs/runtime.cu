// The runtime API. The tests also read what these cases leave in the trace.
#include <cuda_occupancy.h>
#include <cuda_profiler_api.h>
#include <unistd.h>

#include <fstream>
#include <thread>
#include <vector>

#include "check.h"

const size_t PAGE = 4096;

__device__ int counter = 5;
__constant__ int table[4];
__managed__ int everywhere = 7;

__global__ void increment(char *data, size_t stride) { data[threadIdx.x * stride] += 1; }
__global__ void count(int *out) { *out = (counter += table[1]) + everywhere++; }

CASE(touches) {
  volatile char *a = managed<char>(64 * PAGE), *b = managed<char>(100);
  b[3] = 1;
  for (int page = 9; page >= 4; page--) a[page * PAGE] = 1;
  increment<<<1, 32>>>((char *)a, PAGE);
  finish();
  CHECK(a[9 * PAGE] == 2);
  a[20 * PAGE] += 1;
  CHECK(a[9 * PAGE] == 2);
  OK(cudaMemcpy((char *)a, "copied", 7, cudaMemcpyDefault));
  CHECK(a[9 * PAGE] == 2);
}

CASE(files) {
  const size_t bytes = 600 * PAGE + 10;
  char *a = managed<char>(1024 * PAGE), name[] = "data";
  OK(cudaMemset(a, 'x', 1024 * PAGE));
  FILE *file = fopen(name, "w+");
  CHECK(fwrite(a + PAGE, 10, bytes / 10, file) == bytes / 10);
  OK(cudaMemset(a, 0, 1024 * PAGE));
  rewind(file);
  CHECK(fread(a, 1, 1024 * PAGE, file) == bytes);
  finish();
  CHECK(pread(fileno(file), a + 700 * PAGE, 2 * PAGE, 5) == 2 * PAGE);
  finish();
  CHECK(std::ifstream(name).read(a + 800 * PAGE, 20 * PAGE).good());
  finish();
  CHECK(std::ofstream(name).write(a + 800 * PAGE, 20 * PAGE).flush().good());
  finish();
  CHECK(a[bytes - 1] == 'x' && a[bytes] == 0);
}

// More separate pages than Linux allows mappings.
CASE(scattered) {
  const size_t pages = 70000;
  volatile char *a = managed<char>(2 * pages * PAGE);
  for (size_t page = 0; page < pages; page++) CHECK(a[2 * page * PAGE] == 0);
  CHECK(a[0] == 0);
}

CASE(crash) {
  *(volatile char *)managed<char>(1) = 1;
  *(volatile char *)8 = 1;
}

CASE(streams) {
  char *device, *pinned, *shared = managed<char>(PAGE);
  std::vector<char> ordinary(100);
  cudaStream_t first, second;
  cudaEvent_t event;
  OK(cudaMalloc(&device, 100));
  OK(cudaMallocHost(&pinned, 100));
  OK(cudaStreamCreate(&first));
  OK(cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking));
  OK(cudaEventCreate(&event));
  OK(cudaProfilerStart());
  OK(cudaStreamWaitEvent(second, event));
  OK(cudaMemcpyAsync(device, pinned, 100, cudaMemcpyHostToDevice, first));
  OK(cudaEventRecord(event, first));
  OK(cudaStreamWaitEvent(second, event));
  OK(cudaMemAdvise(shared, PAGE, cudaMemAdviseSetPreferredLocation, cudaCpuDeviceId));
  OK(cudaMemPrefetchAsync(shared, PAGE, 0, second));
  OK(cudaMemcpyAsync(ordinary.data(), device, 100, cudaMemcpyDeviceToHost, cudaStreamLegacy));
  OK(cudaStreamQuery(second));
  OK(cudaProfilerStop());
  OK(cudaStreamDestroy(first));
  FAILS(cudaStreamSynchronize(first), cudaErrorInvalidResourceHandle);
  FAILS(cudaMemPrefetchAsync(device, 100, 0), cudaErrorInvalidValue);
  OK(cudaLaunchHostFunc(second, [](void *flag) { *(char *)flag = 9; }, shared));
  CHECK(*shared == 9);
}

CASE(devices) {
  int devices, can, *out[2], seen;
  OK(cudaGetDeviceCount(&devices));
  CHECK(devices == 2);
  FAILS(cudaSetDevice(2), cudaErrorInvalidDevice);
  for (int device = 0; device < 2; device++) {
    int step = 10 + 10 * device;
    OK(cudaSetDevice(device));
    OK(cudaMalloc(&out[device], 3 << 20));
    OK(cudaMemcpyToSymbol(table, &step, sizeof step, sizeof step));
  }
  FAILS(cudaMalloc(&out[1], 3 << 20), cudaErrorMemoryAllocation);
  OK(cudaDeviceCanAccessPeer(&can, 1, 0));
  CHECK(can);
  OK(cudaDeviceEnablePeerAccess(0, 0));
  FAILS(cudaDeviceEnablePeerAccess(0, 0), cudaErrorPeerAccessAlreadyEnabled);
  std::thread([&] { count<<<1, 1>>>(out[0]); }).join();
  count<<<1, 1>>>(out[1]);
  OK(cudaMemcpyPeer(out[1] + 1, 1, out[0], 0, sizeof(int)));
  OK(cudaMemcpy(&seen, out[1] + 1, sizeof seen, cudaMemcpyDefault));
  CHECK(seen == 5 + 10 + 7);
  OK(cudaMemcpy(&seen, out[1], sizeof seen, cudaMemcpyDefault));
  CHECK(seen == 5 + 20 + 8 && everywhere == 9);
  OK(cudaDeviceReset());
  OK(cudaMalloc(&out[1], 3 << 20));
}

CASE(pitched) {
  char host[4][5][6], back[4][5][6] = {}, *rows;
  for (int i = 0; i < 120; i++) ((char *)host)[i] = i;
  size_t pitch;
  OK(cudaMallocPitch(&rows, &pitch, 6, 5));
  OK(cudaMemcpy2D(rows, pitch, host, 6, 6, 5, cudaMemcpyHostToDevice));
  OK(cudaMemset2D(rows + 1, pitch, 99, 2, 4));
  OK(cudaMemcpy2D(back, 6, rows, pitch, 6, 5, cudaMemcpyDeviceToHost));
  CHECK(back[0][3][0] == 18 && back[0][3][2] == 99 && back[0][3][3] == 21 && back[0][4][1] == 25);
  FAILS(cudaMemcpy2D(rows, pitch, host, 5, 6, 5, cudaMemcpyDefault), cudaErrorInvalidPitchValue);
  FAILS(cudaMemset2D(rows, pitch, 0, 6, 6), cudaErrorInvalidValue);

  cudaMemcpy3DParms in = {}, out = {};
  OK(cudaMalloc3D(&in.dstPtr, in.extent = make_cudaExtent(6, 5, 4)));
  in.srcPtr = make_cudaPitchedPtr(host, 6, 6, 5), in.kind = out.kind = cudaMemcpyDefault;
  out.srcPtr = in.dstPtr, out.srcPos = {1, 2, 2}, out.extent = {3, 2, 2};
  out.dstPtr = make_cudaPitchedPtr(back, 6, 6, 5), out.dstPos = {0, 0, 1};
  OK(cudaMemcpy3D(&in));
  OK(cudaMemcpy3D(&out));
  CHECK(back[1][0][0] == host[2][2][1] && back[2][1][2] == host[3][3][3] && back[2][1][3] == 0);
}

CASE(queries) {
  cudaDeviceProp all;
  cudaPointerAttributes pointer;
  int blocks, threads, local;
  OK(cudaGetDeviceProperties(&all, 0));
  CHECK(all.multiProcessorCount == 4 && all.clockRate == 1000000 && all.deviceOverlap);
  CHECK(all.maxBlocksPerMultiProcessor == 32 && all.memoryPoolsSupported && all.cooperativeLaunch);
  OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, increment, 128, 20 << 10));
  CHECK(blocks == 4);
  OK(cudaOccupancyMaxPotentialBlockSize(&blocks, &threads, increment));
  CHECK(blocks == 8 && threads == 1024);
  OK(cudaPointerGetAttributes(&pointer, managed<int>(9) + 8));
  CHECK(pointer.type == cudaMemoryTypeManaged);
  OK(cudaPointerGetAttributes(&pointer, &local));
  CHECK(pointer.type == cudaMemoryTypeUnregistered);
  increment<<<1, 1025>>>(nullptr, 0);
  CHECK(!strcmp(cudaGetErrorName(cudaGetLastError()), "cudaErrorInvalidConfiguration"));
  OK(cudaThreadSynchronize());
}

CASE(unsupported) { cudaDeviceGraphMemTrim(0); }

CASE(registered) {
  std::vector<char> host(64, 1);
  char *mapped, *device;
  OK(cudaMalloc(&device, 64));
  OK(cudaHostRegister(host.data(), 64, cudaHostRegisterMapped));
  FAILS(cudaHostRegister(&host[8], 8, 0), cudaErrorHostMemoryAlreadyRegistered);
  OK(cudaMemcpy(device, host.data(), 64, cudaMemcpyHostToDevice));
  OK(cudaHostGetDevicePointer(&mapped, &host[1], 0));
  increment<<<1, 32>>>(mapped, 2);
  finish();
  CHECK(host[0] == 1 && host[1] == 2 && host[63] == 2);
  increment<<<1, 32>>>(&host[1], 2);
  finish();
  CHECK(host[0] == 1 && host[1] == 3 && host[63] == 3);
  OK(cudaHostUnregister(host.data()));
}

void leave(void (*exit)(int)) {
  increment<<<1, 1>>>(managed<char>(1), 0);
  puts("passed");
  fflush(stdout);
  exit(0);
}

CASE(_exit) { leave(_exit); }
CASE(_Exit) { leave(_Exit); }
CASE(quick_exit) { leave(quick_exit); }

// Holds 64 values across a loop.
__device__ __forceinline__ void mix(float *data, int rounds) {
  float value[64];
#pragma unroll
  for (int i = 0; i < 64; i++) value[i] = data[i * 32 + threadIdx.x % 32];
#pragma unroll 1
  for (int round = 0; round < rounds; round++)
#pragma unroll
    for (int i = 0; i < 64; i++) value[i] = value[i] * 0.5f + value[(i + 7) % 64];
#pragma unroll
  for (int i = 0; i < 64; i++) data[i * 32 + threadIdx.x % 32] = value[i];
}

__global__ void roomy(float *data, int rounds) { mix(data, rounds); }
__global__ void __maxnreg__(32) cramped(float *data, int rounds) { mix(data, rounds); }

CASE(spills) {
  float *data[2] = {zeros<float>(64 * 32), zeros<float>(64 * 32)};
  for (int i = 0; i < 64 * 32; i++) data[0][i] = data[1][i] = i;
  for (int rounds : {1, 11}) {
    roomy<<<1, 32>>>(data[0], rounds);
    cramped<<<1, 32>>>(data[1], rounds);
  }
  finish();
  CHECK(!memcmp(data[0], data[1], 64 * 32 * sizeof(float)));
}

__global__ void tiled(char *out) {
  __shared__ volatile char tile[40000];
  tile[threadIdx.x] = 1;
  *out = tile[*out];
}

template <class Kernel>
void agrees_with_nvidias_calculator(Kernel kernel, int carve_out) {
  cudaDeviceProp device;
  cudaFuncAttributes attributes;
  cudaOccDeviceState state;
  cudaOccResult expected;
  state.carveoutConfig = carve_out;
  OK(cudaFuncSetAttribute(kernel, cudaFuncAttributePreferredSharedMemoryCarveout, carve_out));
  OK(cudaGetDeviceProperties(&device, 0));
  OK(cudaFuncGetAttributes(&attributes, kernel));
  const cudaOccDeviceProp their_device = device;
  const cudaOccFuncAttributes their_kernel = attributes;
  for (int threads = 1; threads < 1100; threads += 31)
    for (size_t shared : {0, 1, 3000, 7169, 12 << 10, 33000, 48 << 10, 60 << 10}) {
      int blocks;
      OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, threads, shared));
      CHECK(!cudaOccMaxActiveBlocksPerMultiprocessor(&expected, &their_device, &their_kernel,
                                                     &state, threads, shared));
      CHECK(blocks == expected.activeBlocksPerMultiprocessor);
      if (shared == 0) CHECK((blocks > 0) == (threads <= attributes.maxThreadsPerBlock));
    }
}

CASE(occupancy) {
  for (int carve_out : {-1, 0, 30, 100}) {
    agrees_with_nvidias_calculator(increment, carve_out);
    agrees_with_nvidias_calculator(roomy, carve_out);
    agrees_with_nvidias_calculator(tiled, carve_out);
  }
  roomy<<<1, 1024>>>(nullptr, 0);
  CHECK(cudaGetLastError() == cudaErrorLaunchOutOfResources);
}

CASE(properties) {
  cudaDeviceProp all;
  OK(cudaGetDeviceProperties(&all, 0));
  printf("%d.%d, %.0f GB/s, %zu KiB\n", all.major, all.minor,
         2e-6 * all.memoryClockRate * all.memoryBusWidth / 8, all.sharedMemPerBlockOptin >> 10);
}

CASE(errors) {
  char *device, *pinned, host[4];
  float milliseconds;
  cudaEvent_t timed, untimed;
  OK(cudaMalloc(&device, 4));
  OK(cudaMallocHost(&pinned, 4));
  increment<<<1, 1, (48 << 10) + 1>>>(device, 0);
  CHECK(cudaGetLastError() == cudaErrorInvalidValue);
  const cudaFuncAttribute most = cudaFuncAttributeMaxDynamicSharedMemorySize;
  FAILS(cudaFuncSetAttribute(increment, most, 1 << 20), cudaErrorInvalidValue);
  OK(cudaFuncSetAttribute(increment, most, 64 << 10));
  increment<<<1, 1, 64 << 10>>>(device, 0);
  finish();
  OK(cudaEventCreate(&timed));
  OK(cudaEventCreateWithFlags(&untimed, cudaEventDisableTiming));
  OK(cudaEventRecord(timed));
  OK(cudaEventRecord(untimed));
  FAILS(cudaEventElapsedTime(&milliseconds, timed, untimed), cudaErrorInvalidResourceHandle);
  FAILS(cudaMemcpy(device, host, 4, (cudaMemcpyKind)7), cudaErrorInvalidMemcpyDirection);
  FAILS(cudaMemcpyToSymbol(table, host, 4, 0, cudaMemcpyDeviceToHost),
        cudaErrorInvalidMemcpyDirection);
  FAILS(cudaFreeHost(device), cudaErrorInvalidValue);
  FAILS(cudaFree(pinned), cudaErrorInvalidValue);
  OK(cudaFreeHost(pinned));
  OK(cudaFreeAsync(device, 0));
  FAILS(cudaFree(device), cudaErrorInvalidValue);
}

CASE(unchecked) { tiled<<<1, 32>>>(zeros<char>(1)); }

CASE(unchecked_call) {
  char *out = zeros<char>(1);
  void *arguments[] = {&out};
  cudaLaunchKernel(tiled, 1, 32, arguments);
}

CASE(checked) {
  case_unchecked();
  cudaGetLastError();
}

__global__ void busy(long long cycles) {
  for (long long start = clock64(); clock64() - start < cycles;) {
  }
}

template <class Work>
void print_time(Work work) {
  cudaEvent_t before, after;
  float milliseconds;
  OK(cudaEventCreate(&before));
  OK(cudaEventCreate(&after));
  OK(cudaEventRecord(before));
  work();
  OK(cudaEventRecord(after));
  OK(cudaEventSynchronize(after));
  OK(cudaEventElapsedTime(&milliseconds, before, after));
  printf("%g\n", milliseconds / 1e3);
}

const size_t LARGE = 4 << 20;

template <class T>
T *allocated(cudaError_t (*allocate)(T **, size_t), size_t bytes = LARGE) {
  T *data;
  OK(allocate(&data, bytes));
  return data;
}

void *on_device() { return allocated<void>(cudaMalloc); }

// Each of these prints the seconds that its one piece of work takes.
CASE(timed_copy) {
  void *device = on_device(), *pinned = allocated<void>(cudaMallocHost);
  print_time([&] { OK(cudaMemcpyAsync(device, pinned, LARGE, cudaMemcpyHostToDevice)); });
}

CASE(timed_memset) {
  void *device = on_device();
  print_time([&] { OK(cudaMemset(device, 1, LARGE)); });
}

CASE(timed_clock) {
  print_time([] { busy<<<1, 32>>>(200000); });
}

__global__ void doze() { __nanosleep(300000); }

CASE(timed_sleep) {
  print_time([] { doze<<<1, 32>>>(); });
}

CASE(overlap) {
  print_time([] {
    for (int i = 0; i < 4; i++) {
      cudaStream_t stream;
      OK(cudaStreamCreate(&stream));
      for (int half = 0; half < 2; half++) busy<<<1, 32, 0, stream>>>(100000);
    }
  });
}

CASE(memsets) {
  int devices;
  void *memory[8];
  OK(cudaGetDeviceCount(&devices));
  for (int i = 0; i < devices; i++) OK(cudaSetDevice(i)), memory[i] = on_device();
  for (int i = 0; i < devices; i++) OK(cudaSetDevice(i)), OK(cudaMemset(memory[i], 1, LARGE));
  for (int i = 0; i < devices; i++) OK(cudaSetDevice(i)), finish();
}

CASE(handed_on) {
  char *data = zeros<char>(32 * PAGE);
  for (int device = 0; device < 2; device++) {
    OK(cudaSetDevice(device));
    increment<<<1, 32>>>(data, PAGE);
    finish();
  }
}

CASE(synchrony) {
  void *here = on_device(), *pinned = allocated<void>(cudaMallocHost), *pooled, *again;
  OK(cudaSetDevice(1));
  void *there = on_device();
  OK(cudaSetDevice(0));
  OK(cudaProfilerStart());
  OK(cudaMemset(here, 0, 8));
  OK(cudaMemcpy((char *)here + 8, here, 8, cudaMemcpyDeviceToDevice));
  OK(cudaMemcpy(here, pinned, 8, cudaMemcpyHostToDevice));
  OK(cudaMemset(pinned, 0, 8));
  OK(cudaMemcpyPeer(there, 1, here, 0, 8));
  OK(cudaMallocAsync(&pooled, 8, 0));
  OK(cudaFreeAsync(pooled, 0));
  OK(cudaMallocAsync(&again, 8, 0));
  CHECK(again == pooled);
  OK(cudaFreeAsync(again, 0));
  finish();
}

CASE(counts_sms) {
  int sms;
  OK(cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0));
  busy<<<sms, 32>>>(10);
}
