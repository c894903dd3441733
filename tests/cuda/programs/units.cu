// The texture units and the tensor cores.
#include <mma.h>

#include "check.h"

using namespace nvcuda;

template <class T>
cudaResourceDesc array_of(const T *values, cudaExtent size, unsigned flags = 0) {
  cudaResourceDesc resource = {cudaResourceTypeArray};
  cudaChannelFormatDesc format = cudaCreateChannelDesc<T>();
  cudaMemcpy3DParms copy = {};
  OK(cudaMalloc3DArray(&resource.res.array.array, &format, size, flags));
  copy.srcPtr =
      make_cudaPitchedPtr((void *)values, size.width * sizeof(T), size.width, size.height);
  copy.dstArray = resource.res.array.array, copy.kind = cudaMemcpyHostToDevice;
  copy.extent = {size.width, size.height ? size.height : 1, size.depth ? size.depth : 1};
  OK(cudaMemcpy3D(&copy));
  return resource;
}

cudaTextureObject_t texture(cudaResourceDesc resource, cudaTextureDesc how = {}) {
  cudaTextureObject_t object;
  OK(cudaCreateTextureObject(&object, &resource, &how, nullptr));
  return object;
}

template <class F>
__global__ void evaluate(F function, float *out) {
  *out = function();
}
template <class F>
float on_device(F function) {
  static float *out = managed<float>(1);
  evaluate<<<1, 1>>>(function, out);
  finish();
  return *out;
}
#define DEVICE(expression) on_device([=] __device__ { return float(expression); })

const float RAMP[] = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11,
                      12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23};

float sample(cudaTextureAddressMode mode, cudaTextureFilterMode filter, float x) {
  cudaTextureDesc how = {{mode}, filter};
  how.normalizedCoords = 1, how.borderColor[0] = -8;
  auto line = texture(array_of(RAMP + 4, {4}), how);
  return DEVICE(tex1D<float>(line, x));
}

void addressing() {
  const auto point = cudaFilterModePoint, linear = cudaFilterModeLinear;
  CHECK(sample(cudaAddressModeClamp, point, -0.3) == 4 &&
        sample(cudaAddressModeClamp, point, 9) == 7);
  CHECK(sample(cudaAddressModeWrap, point, -0.3) == 6 &&
        sample(cudaAddressModeWrap, point, 1.3) == 5);
  CHECK(sample(cudaAddressModeMirror, point, -0.3) == 5 &&
        sample(cudaAddressModeMirror, point, 1.1) == 7);
  CHECK(sample(cudaAddressModeBorder, point, 1) == -8 &&
        sample(cudaAddressModeBorder, linear, 0) == -2);
  CHECK(sample(cudaAddressModeWrap, linear, 1) == 5.5);
  // The weight 0.3 has only eight bits.
  CHECK(sample(cudaAddressModeClamp, linear, 0.2) == 4 + 77 / 256.f);
}
CASE(texture_addressing) { addressing(); }

void shapes() {
  cudaTextureDesc blended = {{}, cudaFilterModeLinear}, scaled = {};
  auto plane = texture(array_of(RAMP, {4, 6}), blended),
       box = texture(array_of(RAMP, {4, 3, 2}), blended);
  auto layers = texture(array_of(RAMP, {4, 3, 2}, cudaArrayLayered));
  auto cube = texture(array_of(RAMP, {2, 2, 6}, cudaArrayCubemap));
  CHECK(DEVICE(tex2D<float>(plane, 1.75, 3)) == 1.25 + 4 * 2.5);
  CHECK(DEVICE(tex2Dgather<float4>(plane, 1.75, 3).y) == 14);
  CHECK(DEVICE(tex3D<float>(box, 1, 1, 1)) == 0.5 + 2 + 6);
  CHECK(DEVICE(tex2DLayered<float>(layers, 2, 1, 1)) == 18);
  CHECK(DEVICE(texCubemap<float>(cube, -2, 1, 1)) == 5 &&
        DEVICE(texCubemap<float>(cube, 1, -2, -1)) == 15);

  cudaResourceDesc bytes = {cudaResourceTypeLinear};
  char4 *values = managed<char4>(2);
  values[1] = {-128, 127, -5, 0};
  bytes.res.linear = {values, cudaCreateChannelDesc<char4>(), 8};
  scaled.readMode = cudaReadModeNormalizedFloat;
  auto raw = texture(bytes), fractions = texture(bytes, scaled);
  CHECK(DEVICE(tex1Dfetch<char4>(raw, 1).z) == -5 && DEVICE(tex1Dfetch<char4>(raw, 2).x) == 0);
  CHECK(DEVICE(tex1Dfetch<float4>(fractions, 1).x) == -1 &&
        DEVICE(tex1Dfetch<float4>(fractions, 1).y) == 1);
}
CASE(texture_shapes) { shapes(); }

void surfaces() {
  cudaResourceDesc resource = array_of(RAMP, {4, 6}, cudaArraySurfaceLoadStore);
  cudaSurfaceObject_t surface;
  OK(cudaCreateSurfaceObject(&surface, &resource));
  CHECK(DEVICE((surf2Dwrite(-1.f, surface, 8, 5), surf2Dread<float>(surface, 4, 5))) == 21);
  CHECK(DEVICE(surf2Dread<float>(surface, 8, 9, cudaBoundaryModeClamp)) == -1);
  CHECK(DEVICE(surf2Dread<float>(surface, 16, 1, cudaBoundaryModeZero)) == 0);
}
CASE(surface) { surfaces(); }

const int STRIDE = 48;

// D = A * B + 2 * C, with A by rows, B and C by columns, and D by rows in shared memory.
template <int M, int N, class In, class Sum>
__global__ void multiply(const In *a, const In *b, Sum *c) {
  __shared__ __align__(32) Sum d[32 * STRIDE];
  wmma::fragment<wmma::matrix_a, M, N, 16, In, wmma::row_major> left;
  wmma::fragment<wmma::matrix_b, M, N, 16, In, wmma::col_major> right;
  wmma::fragment<wmma::accumulator, M, N, 16, Sum> sum;
  wmma::load_matrix_sync(left, a, STRIDE);
  wmma::load_matrix_sync(right, b, STRIDE);
  wmma::load_matrix_sync(sum, c, STRIDE, wmma::mem_col_major);
  for (int i = 0; i < sum.num_elements; i++) sum.x[i] += sum.x[i];
  wmma::mma_sync(sum, left, right, sum);
  wmma::store_matrix_sync(d, sum, STRIDE, wmma::mem_row_major);
  __syncwarp();
  for (int i = threadIdx.x; i < 32 * STRIDE; i += 32) c[i] = d[i];
}

template <int M, int N, class In, class Sum>
void multiplies() {
  In *a = managed<In>(32 * STRIDE), *b = managed<In>(32 * STRIDE);
  Sum *c = managed<Sum>(32 * STRIDE);
  for (int i = 0; i < 32 * STRIDE; i++) a[i] = i % 7 - 3, b[i] = i % 11 - 5, c[i] = i % 13;
  multiply<M, N><<<1, 32>>>(a, b, c);
  finish();
  for (int row = 0; row < M; row++)
    for (int column = 0; column < N; column++) {
      float sum = (column * STRIDE + row) % 13 * 2;
      for (int k = 0; k < 16; k++)
        sum += float(a[row * STRIDE + k]) * float(b[column * STRIDE + k]);
      CHECK(float(c[row * STRIDE + column]) == sum);
    }
}

CASE(tensor_cores) {
  multiplies<16, 16, half, float>();
  multiplies<32, 8, half, half>();
  multiplies<8, 32, signed char, int>();
}
