// Inline `mma` and its companions. The layouts are written out from the PTX manual's figures.
#include <cuda_fp16.h>

#include <cstdint>

#include "check.h"

#define LANE int lane = threadIdx.x, group = lane / 4, turn = lane % 4

__host__ __device__ int left(int row, int k) { return (row * 7 + k * k) % 9 - 4; }
__host__ __device__ int right(int k, int column) { return (k * 5 + column * column * 3) % 7 - 3; }

__device__ uint32_t halves(int low, int high) {
  return __half_as_ushort(__int2half_rn(low)) | uint32_t(__half_as_ushort(__int2half_rn(high)))
                                                    << 16;
}

template <class T>
__device__ void keep(float *out, T *sums, int count) {
  LANE;
  for (int i = 0; i < count; i++) out[(group + i / 2 * 8) * 8 + turn * 2 + i % 2] = sums[i];
}

__global__ void from_shared_memory(float *out) {
  __shared__ __align__(16) __half a[16][16], b[16][8];
  LANE;
  for (int i = lane; i < 256; i += 32) a[i / 16][i % 16] = left(i / 16, i % 16);
  for (int i = lane; i < 128; i += 32) b[i / 8][i % 8] = right(i / 8, i % 8);
  __syncwarp();
  uint32_t x[4], y[2];
  float sums[] = {1, 1, 1, 1};
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(x[0]), "=r"(x[1]), "=r"(x[2]), "=r"(x[3])
               : "r"(uint32_t(__cvta_generic_to_shared(&a[lane % 16][lane / 16 * 8]))));
  asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.b16 {%0,%1}, [%2];"
               : "=r"(y[0]), "=r"(y[1])
               : "l"(b[lane % 16]));
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
      "{%0,%1,%2,%3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(x[0]), "r"(x[1]), "r"(x[2]), "r"(x[3]), "r"(y[0]), "r"(y[1]));
  keep(out, sums, 4);
}

__global__ void in_half(float *out) {
  LANE;
  uint32_t sums[] = {halves(1, 1), halves(1, 1)};
  auto a = [&](int row) { return halves(left(row, 2 * turn), left(row, 2 * turn + 1)); };
  asm("mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {%0,%1}, {%2,%3}, {%4}, {%0,%1};"
      : "+r"(sums[0]), "+r"(sums[1])
      : "r"(a(group)), "r"(a(group + 8)),
        "r"(halves(right(2 * turn, group), right(2 * turn + 1, group))));
  __half parts[4];
  memcpy(parts, sums, 8);
  keep(out, parts, 4);
}

__global__ void in_tf32(float *out) {
  LANE;
  float sums[] = {1, 1, 1, 1};
  // The last bit lies beyond TF32's precision.
  auto bits = [](int value) { return __float_as_uint(value) | 1; };
  asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
      "{%0,%1,%2,%3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(bits(left(group, turn))), "r"(bits(left(group + 8, turn))),
        "r"(bits(left(group, turn + 4))), "r"(bits(left(group + 8, turn + 4))),
        "r"(bits(right(turn, group))), "r"(bits(right(turn + 4, group))));
  keep(out, sums, 4);
}

__global__ void in_bytes(float *out) {
  LANE;
  int sums[] = {1, 1, 1, 1};
  uint32_t a[4] = {}, b[2] = {};
  for (int i = 0; i < 16; i++)
    a[i / 4] |= uint8_t(left(group + i / 4 % 2 * 8, turn * 4 + i % 4 + i / 8 * 16)) << i % 4 * 8;
  for (int i = 0; i < 8; i++)
    b[i / 4] |= uint8_t(right(turn * 4 + i % 4 + i / 4 * 16, group)) << i % 4 * 8;
  asm("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
      "{%0,%1,%2,%3};"
      : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
  keep(out, sums, 4);
}

__global__ void in_double(float *out) {
  LANE;
  double sums[] = {1, 1};
  asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
      : "+d"(sums[0]), "+d"(sums[1])
      : "d"(double(left(group, turn))), "d"(double(right(turn, group))));
  keep(out, sums, 2);
}

void check_product(void (*kernel)(float *), int rows, int depth) {
  float *out = zeros<float>(128);
  kernel<<<1, 32>>>(out);
  finish();
  for (int i = 0; i < rows * 8; i++) {
    int sum = 1;
    for (int k = 0; k < depth; k++) sum += left(i / 8, k) * right(k, i % 8);
    CHECK(out[i] == sum);
  }
}

CASE(products) {
  check_product(from_shared_memory, 16, 16);
  check_product(in_half, 16, 8);
  check_product(in_tf32, 16, 8);
  check_product(in_bytes, 16, 32);
  check_product(in_double, 8, 4);
}

__global__ void convert(uint32_t *out) {
  asm("cvt.pack.sat.s16.s32 %0, %1, %2;" : "=r"(out[0]) : "r"(-70000), "r"(5));
  asm("cvt.pack.sat.u8.s32.b32 %0, %1, %2, %3;"
      : "=r"(out[1])
      : "r"(300), "r"(-1), "r"(0x12345678));
  asm("cvt.pack.sat.s4.s32.b32 %0, %1, %2, %3;" : "=r"(out[2]) : "r"(-1), "r"(9), "r"(0x12345678));
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(out[3]) : "f"(__uint_as_float(0x3f801000)));
  asm("cvt.rn.relu.f16x2.f32 %0, %1, %2;" : "=r"(out[4]) : "f"(1.f), "f"(-1.f));
  asm("movmatrix.sync.aligned.m8n8.trans.b16 %0, %1;"
      : "=r"(out[32 + threadIdx.x])
      : "r"(threadIdx.x * 0x20002 + 0x10000));
  uint64_t low, high;
  asm("{ .reg .b128 whole; mov.b128 whole, {%2, %3}; mov.b128 {%0, %1}, whole; }"
      : "=l"(low), "=l"(high)
      : "l"(3ul << 32), "l"(4ul));
  out[5] = low >> 32 | high << 4;
  asm volatile("{ .reg .b128 whole; ld.b128 whole, [%0]; st.b128 [%0 + 32], whole; }" ::"l"(out)
               : "memory");
}

CASE(conversions) {
  uint32_t *out = zeros<uint32_t>(64);
  convert<<<1, 32>>>(out);
  finish();
  uint32_t expected[] = {0x80000005, 0x5678ff00, 0x345678f7, 0x3f802000, 0x3c000000, 0x43};
  CHECK(!memcmp(out, expected, sizeof expected) && !memcmp(out, out + 8, 16));
  for (int i = 0; i < 64; i++) CHECK(((uint16_t *)out)[64 + i] == i % 8 * 8 + i / 8);
}

__global__ void repeat(float *out) {
  float sums[8][4] = {};
  for (int turn = 0; turn < 1000; turn++)
    for (auto &sum : sums)
      asm volatile(
          "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%4,%4,%4}, "
          "{%4,%4}, {%0,%1,%2,%3};"
          : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
          : "r"(0));
  for (auto &sum : sums) *out += sum[0];
}

CASE(rate) {
  float *out;
  OK(cudaMalloc(&out, 4));
  repeat<<<1, 512>>>(out);
}
