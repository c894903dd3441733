// What programs from before CUDA 12 use.
#include <curand_kernel.h>

#include "check.h"

texture<int, 1, cudaReadModeElementType> table;
texture<unsigned char, cudaTextureType2D, cudaReadModeNormalizedFloat> image;
texture<float> unused;
surface<void, cudaSurfaceType2D> canvas;
__constant__ int by_name;

__global__ void reverse(int *out) { out[threadIdx.x] = tex1Dfetch(table, 3 - (int)threadIdx.x); }
CASE(linear_texture) {
  int *in = zeros<int>(4), *out = zeros<int>(4);
  for (int i = 0; i < 4; i++) in[i] = 10 + i;
  OK(cudaBindTexture(0, unused, in));
  OK(cudaBindTexture(0, table, in, 3 * sizeof(int)));
  reverse<<<1, 4>>>(out);
  finish();
  CHECK(out[0] == 0 && out[1] == 12 && out[3] == 10);
  OK(cudaBindTexture(0, &table, in + 1, &table.channelDesc));
  reverse<<<1, 4>>>(out);
  finish();
  CHECK(out[0] == 0 && out[1] == 13 && out[3] == 11);
  OK(cudaUnbindTexture(unused));
}

__global__ void paint() { surf2Dwrite<unsigned char>(255 * threadIdx.x, canvas, threadIdx.x, 0); }
__global__ void sample(float *out) { *out = tex2D(image, 1.25f, 0.5f); }
CASE(surface_and_filter) {
  cudaArray *array;
  float *out = zeros<float>(2);
  OK(cudaMallocArray(&array, &image.channelDesc, 2, 1, cudaArraySurfaceLoadStore));
  OK(cudaBindSurfaceToArray(canvas, array));
  OK(cudaBindTextureToArray(image, array));
  paint<<<1, 2>>>();
  sample<<<1, 1>>>(out);
  image.filterMode = cudaFilterModeLinear;
  sample<<<1, 1>>>(out + 1);
  finish();
  CHECK(out[0] == 1 && out[1] == 0.75f);
}

void fetch_unbound() { reverse<<<1, 4>>>(zeros<int>(4)); }
bool listed_unbound = (cases["unbound"] = fetch_unbound);

__global__ void vote(unsigned *out) {
  if (threadIdx.x >= 8) return;
  out[0] = __ballot(threadIdx.x & 1);
  out[1] = __any(threadIdx.x == 5) + 2 * __all(threadIdx.x < 8) + 4 * __all(threadIdx.x < 7);
  asm("shfl.idx.b32 %0, %1, 6, 31;" : "=r"(out[2]) : "r"(threadIdx.x));
}
CASE(votes) {
  unsigned *out = zeros<unsigned>(3);
  vote<<<1, 32>>>(out);
  finish();
  CHECK(out[0] == 0xaa && out[1] == 3 && out[2] == 6);
}

CASE(symbol_by_name) {
  int value = 7, back = 0;
  OK(cudaMemcpyToSymbol("by_name", &value, sizeof value));
  OK(cudaMemcpyFromSymbol(&back, by_name, sizeof back));
  CHECK(back == 7);
  FAILS(cudaMemcpyToSymbol("no_such", &value, sizeof value), cudaErrorInvalidSymbol);
}

__global__ void throw_darts(int *hits) {
  curandStatePhilox4_32_10_t state;
  curand_init(7, threadIdx.x, 0, &state);
  for (int i = 0; i < 200; i++)
    atomicAdd(hits, hypotf(curand_uniform(&state), curand_uniform(&state)) < 1);
}
CASE(curand_in_kernels) {
  int *hits = zeros<int>(1);
  throw_darts<<<1, 64>>>(hits);
  finish();
  CHECK(fabs(4.0 * *hits / (64 * 200) - M_PI) < 0.05);
}
