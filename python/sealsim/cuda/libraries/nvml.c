// The part of NVML that describes devices. A handle is a device's number plus one.

#include <cuda_runtime_api.h>
#include <nvml.h>
#include <stdint.h>
#include <stdio.h>

static int number(nvmlDevice_t device) { return (int)(uintptr_t)device - 1; }

static nvmlReturn_t status(cudaError_t error) {
  return error == cudaSuccess ? NVML_SUCCESS : NVML_ERROR_INVALID_ARGUMENT;
}

nvmlReturn_t nvmlInit(void) { return NVML_SUCCESS; }
nvmlReturn_t nvmlShutdown(void) { return NVML_SUCCESS; }

nvmlReturn_t nvmlInitWithFlags(unsigned flags) {
  (void)flags;
  return NVML_SUCCESS;
}

const char *nvmlErrorString(nvmlReturn_t result) {
  if (result == NVML_SUCCESS) return "Success";
  return result == NVML_ERROR_NOT_SUPPORTED ? "Not Supported" : "Invalid Argument";
}

nvmlReturn_t nvmlDeviceGetCount(unsigned *count) {
  return status(cudaGetDeviceCount((int *)count));
}

nvmlReturn_t nvmlDeviceGetHandleByIndex(unsigned index, nvmlDevice_t *device) {
  int threads;
  *device = (nvmlDevice_t)((uintptr_t)index + 1);
  return status(cudaDeviceGetAttribute(&threads, cudaDevAttrWarpSize, (int)index));
}

nvmlReturn_t nvmlDeviceGetIndex(nvmlDevice_t device, unsigned *index) {
  *index = (unsigned)number(device);
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned length) {
  struct cudaDeviceProp properties;
  cudaError_t error = cudaGetDeviceProperties(&properties, number(device));
  if (error == cudaSuccess) snprintf(name, length, "%s", properties.name);
  return status(error);
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory) {
  int current;
  size_t available = 0, total = 0;
  cudaGetDevice(&current);
  cudaError_t error = cudaSetDevice(number(device));
  cudaMemGetInfo(&available, &total);
  cudaSetDevice(current);
  *memory = (nvmlMemory_t){.total = total, .free = available, .used = total - available};
  return status(error);
}
