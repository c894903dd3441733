// The driver API, NVRTC, graphs and NVTX.
#include <cuda.h>
#include <nvrtc.h>
#include <nvtx3/nvToolsExt.h>

#include <vector>

#include "check.h"

#define DONE(call) CHECK((int)(call) == 0)

const char *SOURCE = R"(
__device__ int offset = 7;
extern "C" __global__ void add(char step, int *values) { values[threadIdx.x] += step + offset; }
)";

__global__ void add(int *values, int step) { values[threadIdx.x] += step; }
__global__ void multiply(int *to, const int *a, const int *b) { *to = *a * *b; }
__global__ void doze() { __nanosleep(100000); }

std::vector<char> compiled(bool as_ptx) {
  nvrtcProgram program;
  const char *target = as_ptx ? "-arch=compute_75" : "-arch=sm_80";
  DONE(nvrtcCreateProgram(&program, SOURCE, "add.cu", 0, nullptr, nullptr));
  DONE(nvrtcCompileProgram(program, 1, &target));
  size_t bytes;
  DONE(as_ptx ? nvrtcGetPTXSize(program, &bytes) : nvrtcGetCUBINSize(program, &bytes));
  std::vector<char> image(bytes);
  DONE(as_ptx ? nvrtcGetPTX(program, image.data()) : nvrtcGetCUBIN(program, image.data()));
  return image;
}

cudaStream_t new_stream() {
  cudaStream_t stream;
  OK(cudaStreamCreate(&stream));
  return stream;
}

cudaGraphExec_t end_capture(cudaStream_t stream) {
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  OK(cudaStreamEndCapture(stream, &graph));
  OK(cudaGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
  OK(cudaGraphDestroy(graph));
  return executable;
}

CASE(driver) {
  CUdevice device;
  CUcontext context, current;
  DONE(cuInit(0));
  DONE(cuDeviceGet(&device, 0));
  DONE(cuCtxCreate(&context, nullptr, 0, device));
  CUdeviceptr values;
  DONE(cuMemAlloc(&values, 128));
  DONE(cuMemsetD32(values, 1000, 32));
  for (bool as_ptx : {true, false}) {
    CUmodule module;
    CUfunction kernel;
    CUdeviceptr offset;
    DONE(cuModuleLoadData(&module, compiled(as_ptx).data()));
    CHECK(cuModuleGetFunction(&kernel, module, "absent") == CUDA_ERROR_NOT_FOUND);
    DONE(cuModuleGetFunction(&kernel, module, "add"));
    struct {
      char step;
      CUdeviceptr values;
    } packed = {1, values};
    void *arguments[] = {&packed.step, &values};
    DONE(cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 0, 0, arguments, nullptr));
    int other = 20;
    DONE(cuModuleGetGlobal(&offset, nullptr, module, "offset"));
    DONE(cuMemcpyHtoD(offset, &other, 4));
    size_t bytes = sizeof packed;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes,
                     CU_LAUNCH_PARAM_END};
    DONE(cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 0, 0, nullptr, extra));
  }
  add<<<1, 32>>>((int *)values, 100);
  int result[32];
  DONE(cuMemcpyDtoH(result, values, 128));
  CHECK(result[31] == 1000 + 2 * (8 + 21) + 100);
  const char *name;
  DONE(cuGetErrorName(cuMemFree(values + 4), &name));
  CHECK(!strcmp(name, "CUDA_ERROR_INVALID_VALUE") && cudaGetLastError() == cudaSuccess);
  DONE(cuCtxPopCurrent(&current));
  CHECK(current == context);
  DONE(cuCtxGetCurrent(&current));
  CHECK(!current);
}

CASE(entry_points) {
  void *found;
  CUdriverProcAddressQueryResult status;
  DONE(cuGetProcAddress("cuMemAlloc", &found, 13000, 0, &status));
  CHECK(found == (void *)cuMemAlloc);
  DONE(cuGetProcAddress("cuCtxGetDevice", &found, 2000, 0, &status));
  CHECK(found == (void *)cuCtxGetDevice);
  DONE(cuGetProcAddress("cuCtxGetDevice", &found, 13000, 0, &status));
  CHECK(found == (void *)cuCtxGetDevice_v2);
  DONE(cuGetProcAddress("malloc", &found, 13000, 0, &status));
  CHECK(!found && status == CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
}

CASE(capture) {
  int *values, *result;
  OK(cudaMalloc(&values, 12));
  OK(cudaMemset(values, 0, 12));
  OK(cudaMallocHost(&result, 8));
  result[0] = result[1] = 0;
  cudaStream_t main = new_stream(), side = new_stream();
  cudaEvent_t event;
  OK(cudaEventCreate(&event));
  OK(cudaStreamBeginCapture(main, cudaStreamCaptureModeGlobal));
  OK(cudaEventRecord(event, main));
  OK(cudaStreamWaitEvent(side, event));
  add<<<1, 1, 0, side>>>(values, 2);
  add<<<1, 1, 0, main>>>(values + 1, 3);
  OK(cudaEventRecord(event, side));
  OK(cudaStreamWaitEvent(main, event));
  multiply<<<1, 1, 0, main>>>(values + 2, values, values + 1);
  OK(cudaMemcpyAsync(result, values + 2, 4, cudaMemcpyDeviceToHost, main));
  OK(cudaLaunchHostFunc(main, [](void *all) { ((int *)all)[1] += *(int *)all; }, result));
  cudaGraphExec_t executable = end_capture(main);
  CHECK(result[0] == 0);
  for (int i = 0; i < 2; i++) OK(cudaGraphLaunch(executable, main));
  finish();
  CHECK(result[0] == 4 * 6 && result[1] == 2 * 3 + 4 * 6);
}

CASE(nodes) {
  int *values = zeros<int>(4), step = 1;
  cudaGraph_t graph, outer;
  cudaGraphNode_t kernel, fill, child;
  cudaGraphExec_t executable;
  OK(cudaGraphCreate(&graph, 0));
  void *arguments[] = {&values, &step};
  cudaKernelNodeParams launch = {(void *)add, 1, 4, 0, arguments};
  cudaMemsetParams set = {values, 0, 500, 4, 4, 1};
  OK(cudaGraphAddKernelNode(&kernel, graph, nullptr, 0, &launch));
  OK(cudaGraphAddMemsetNode(&fill, graph, nullptr, 0, &set));
  OK(cudaGraphAddDependencies(graph, &fill, &kernel, nullptr, 1));
  OK(cudaGraphInstantiate(&executable, graph));
  step = 2;
  OK(cudaGraphLaunch(executable, 0));
  finish();
  CHECK(values[3] == 501);
  OK(cudaGraphExecKernelNodeSetParams(executable, kernel, &launch));
  OK(cudaGraphLaunch(executable, 0));
  finish();
  CHECK(values[3] == 502);
  size_t count;
  OK(cudaGraphGetNodes(graph, nullptr, &count));
  CHECK(count == 2);
  OK(cudaGraphCreate(&outer, 0));
  OK(cudaGraphAddChildGraphNode(&child, outer, nullptr, 0, graph));
  cudaGraphExecUpdateResultInfo why;
  FAILS(cudaGraphExecUpdate(executable, outer, &why), cudaErrorGraphExecUpdateFailure);
  OK(cudaGraphInstantiate(&executable, outer));
  OK(cudaGraphLaunch(executable, 0));
  finish();
  CHECK(values[3] == 501);
}

// Twenty short kernels: one by one, as a graph, and as a graph of two branches.
void pauses(int branches) {
  cudaStream_t streams[] = {new_stream(), new_stream()};
  cudaEvent_t event;
  OK(cudaEventCreate(&event));
  if (branches) OK(cudaStreamBeginCapture(streams[0], cudaStreamCaptureModeGlobal));
  auto order = [&](int first) {
    OK(cudaEventRecord(event, streams[first]));
    OK(cudaStreamWaitEvent(streams[!first], event));
  };
  if (branches) order(0);
  for (int i = 0; i < 20; i++) doze<<<1, 1, 0, streams[branches == 2 && i % 2]>>>();
  if (branches) order(1);
  if (branches) OK(cudaGraphLaunch(end_capture(streams[0]), streams[0]));
  finish();
}

CASE(eager) { pauses(0); }
CASE(chain) { pauses(1); }
CASE(branches) { pauses(2); }

CASE(copies) {
  char *on_host, *on_device;
  OK(cudaMallocHost(&on_host, 64));
  OK(cudaMalloc(&on_device, 64));
  cudaStream_t stream = new_stream();
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  for (int i = 0; i < 50; i++)
    OK(cudaMemcpyAsync(on_device, on_host, 64, cudaMemcpyDefault, stream));
  OK(cudaGraphLaunch(end_capture(stream), stream));
  finish();
}

CASE(ranges) {
  int *values = zeros<int>(1);
  nvtxRangeId_t whole = nvtxRangeStartA("whole");
  for (const char *name : {"warm-up", "step", "step"}) {
    nvtxRangePushA(name);
    add<<<1, 1>>>(values, 1);
    nvtxRangePop();
  }
  nvtxRangeEnd(whole);
  add<<<1, 1>>>(values, 1);
}
