// Each family of instructions against the host's arithmetic, on all triples of edge values.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <algorithm>
#include <cfenv>
#include <cfloat>
#include <climits>
#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

#include "check.h"

typedef unsigned u32;
typedef unsigned short u16;
typedef long long i64;
typedef unsigned long long u64;
typedef __int128 i128;
typedef unsigned __int128 u128;
typedef __nv_bfloat16 bf16;

// Every NaN counts as the same value.
template <class T>
__host__ __device__ u64 bits(T value) {
  u64 raw = 0;
  memcpy(&raw, &value, sizeof value);
  return raw;
}
template <class T>
bool same(u64 device, T host) {
  return device == bits(host);
}
bool same(u64 device, float host) {
  return std::isnan(host) ? (device & 0x7fffffff) > 0x7f800000 : device == bits(host);
}
bool same(u64 device, double host) {
  return std::isnan(host) ? device << 1 > 0x7ffull << 53 : device == bits(host);
}
bool same(u64 device, __half host) {
  return __hisnan(host) ? (device & 0x7fff) > 0x7c00 : device == bits(host);
}
bool same(u64 device, bf16 host) {
  return __hisnan(host) ? (device & 0x7fff) > 0x7f80 : device == bits(host);
}

// For functions that CUDA promises only within a few units in the last place.
template <class T>
struct Near {
  T value;
};
template <class T>
Near<T> near(T value) {
  return {value};
}
template <class T>
bool same(u64 device, Near<T> host) {
  return same(device, host.value) || llabs(device - bits(host.value)) <= 4;
}

// A family is a list of X(what the device computes, what the host expects), over a, b and c.
#define ON_DEVICE(device, host) out[row++ * gridDim.x * blockDim.x + i] = bits(device);
#define ON_HOST(device, host)                                             \
  if (u64 got = out[row++ * total + i]; !same(got, host) && wrong++ < 20) \
    printf("%s of %#llx, %#llx, %#llx gave %#llx\n", #device, bits(a), bits(b), bits(c), got);
#define COUNT(device, host) +1
#define FAMILY(name, T, edges, LIST)                                     \
  __global__ void name(const T *in, u64 *out) {                          \
    int n = blockDim.x, i = blockIdx.x * n + threadIdx.x, row = 0;       \
    T a = in[i % n], b = in[i / n % n], c = in[i / n / n];               \
    (void)a, (void)b, (void)c;                                           \
    LIST(ON_DEVICE)                                                      \
  }                                                                      \
  CASE(name) {                                                           \
    std::vector<T> values(edges.begin(), edges.end());                   \
    int n = values.size(), total = n * n * n, wrong = 0;                 \
    T *in = managed<T>(n);                                               \
    u64 *out = managed<u64>(total * (0 LIST(COUNT)));                    \
    std::copy(values.begin(), values.end(), in);                         \
    name<<<n * n, n>>>(in, out);                                         \
    finish();                                                            \
    for (int i = 0; i < total; i++) {                                    \
      T a = values[i % n], b = values[i / n % n], c = values[i / n / n]; \
      int row = 0;                                                       \
      LIST(ON_HOST)                                                      \
    }                                                                    \
    CHECK(wrong == 0);                                                   \
  }

// One instruction on 32-bit registers: %0 is the result, and %1 to %3 are a, b and c.
#define PTX(text)                                                           \
  [](u32 a, u32 b, u32 c) {                                                 \
    u32 d;                                                                  \
    asm("{.reg .pred p, q; " text ";}" : "=r"(d) : "r"(a), "r"(b), "r"(c)); \
    return d;                                                               \
  }(bits(a), bits(b), bits(c))
#define PTX2(name) PTX(name " %0, %1, %2")
#define PTX3(name) PTX(name " %0, %1, %2, %3")

const std::vector<u32> WORDS = {0,          1,          2,          7,          31,
                                32,         33,         0x80,       0xff,       0x8000,
                                0x00800001, 0x01000001, 0x12345678, 0x7fffffff, 0x80000000,
                                0x80000001, 0x7f80ff01, 0xdeadbeef, 0xfffffffe, 0xffffffff};
const std::vector<u64> LONGS = {0,
                                1,
                                3,
                                63,
                                64,
                                0xffffffff,
                                1ull << 32,
                                (1ull << 53) + 1,
                                (1ull << 60) + (1ull << 36) + 1,
                                0x0123456789abcdef,
                                LLONG_MAX,
                                1ull << 63,
                                0xfedcba9876543210,
                                ULLONG_MAX};

template <class T>
std::vector<T> edges() {
  typedef std::numeric_limits<T> Limits;
  T epsilon = Limits::epsilon();
  return {0,
          -T(0),
          1,
          -1,
          1 + epsilon,
          -epsilon / 2,
          T(1) / 3,
          T(0.5),
          T(2.5),
          T(-1.5),
          T(0x1p31),
          T(-0x1p63),
          T(65520),
          T(1.00049),
          T(9e-8),
          T(1e30),
          Limits::min(),
          Limits::denorm_min(),
          T(-1e-39),
          T(-0x1.01p0),
          Limits::max(),
          -Limits::max(),
          Limits::infinity(),
          -Limits::infinity(),
          Limits::quiet_NaN()};
}
const auto FLOATS = edges<float>();
const auto DOUBLES = edges<double>();
const std::vector<float> HALVES = {0.f,    -0.f,    1.f,      -1.f,    1.001f,   0.333f,    2.5f,
                                   3.f,    6e-8f,   -3e-5f,   6.2e-5f, 0x1p-11f, 65504.f,   -2049.f,
                                   1e-39f, -1e-30f, 3.38e38f, 1.0079f, INFINITY, -INFINITY, NAN};

int saturated(i64 value) { return std::clamp<i64>(value, INT_MIN, INT_MAX); }
i64 low24(u32 value) { return int(value << 8) >> 8; }
template <class T>
T quotient(T a, T b) {
  return b == 0 ? -1 : T(i128(a) / b);
}

// clang-format off
#define INTEGERS(X)                                                                                \
  X(a + b, a + b) X(a - b, a - b) X(a * b + c, a * b + c) X(PTX("neg.s32 %0, %1"), -a)            \
  X(PTX("abs.s32 %0, %1"), int(a) < 0 ? -a : a)                                                    \
  X(min(a, b), std::min(a, b)) X(max(int(a), int(b)), std::max<int>(a, b))                         \
  X(PTX2("div.u32"), quotient(a, b)) X(PTX2("div.s32"), quotient<int>(a, b))                       \
  X(b ? a % b : 0, b ? a % b : 0) X(b ? PTX2("rem.s32") : 0, int(b ? i64(int(a)) % int(b) : 0))    \
  X(__umulhi(a, b), u32(u64(a) * b >> 32)) X(__mulhi(a, b), int(i64(int(a)) * int(b) >> 32))       \
  X(u64(a) * b + c, u64(a) * b + c) X(i64(int(a)) * int(b), i64(int(a)) * int(b))                  \
  X(__mul24(a, b), int(low24(a) * low24(b)))                                                       \
  X(PTX2("mul24.hi.u32"), u32(u64(a & 0xffffff) * (b & 0xffffff) >> 16))                           \
  X(PTX2("add.sat.s32"), saturated(i64(int(a)) + int(b)))                                          \
  X(PTX2("sub.sat.s32"), saturated(i64(int(a)) - int(b)))                                          \
  X(PTX3("mad.hi.sat.s32"), saturated((i64(int(a)) * int(b) >> 32) + int(c)))                      \
  X(__sad(a, b, c), u32(llabs(i64(int(a)) - int(b)) + c))                                          \
  X(short(short(a) / short(b | 1)), short(short(a) / short(b | 1)))                                \
  X(u16(u16(a) * u16(b) + 0u), u16(u32(u16(a)) * u16(b)))                                          \
  X(short(short(a) >> (b & 15)), short(short(a) >> (b & 15)))                                      \
  X(i64((signed char)a), i64((signed char)a))                                                      \
  X(PTX("cvt.sat.u8.s32 %0, %1"), std::clamp<int>(a, 0, 255))                                      \
  X(PTX("cvt.sat.s16.u32 %0, %1"), std::min(a, 32767u))                                            \
  X(a < b ? c : ~c, a < b ? c : ~c) X(int(a) >= int(b), int(a) >= int(b))                          \
  X(PTX3("slct.u32.s32"), int(c) >= 0 ? a : b) X(PTX2("set.le.u32.s32"), -(int(a) <= int(b)))      \
  X(PTX("setp.ne.u32 p, %3, 0; setp.lt.xor.u32 p|q, %1, %2, !p; selp.u32 %0, 5, 9, q"),            \
    (a >= b) != !c ? 5 : 9)                                                                        \
  X(PTX("add.cc.u32 %0, %1, %2; addc.u32 %0, %3, 0"), u32(c + ((u64(a) + b) >> 32)))               \
  X(PTX("sub.cc.u32 %0, %1, %2; subc.cc.u32 %0, %3, %2; subc.u32 %0, 0, 0"),                       \
    -((u64(c) << 32 | a) < (u64(b) << 32 | b)))                                                    \
  X(PTX("mad.lo.cc.u32 %0, %1, %2, %3; madc.hi.u32 %0, %1, %2, 0"), u32((u64(a) * b + c) >> 32))
FAMILY(integers, u32, WORDS, INTEGERS)

#define LONG_INTEGERS(X)                                                                           \
  X(a + b, a + b) X(a * b - c, a * b - c) X(a / (b | 1), a / (b | 1)) X(a % (b | 1), a % (b | 1))  \
  X(i64(a) / i64(b & ~1ull | 2), i64(a) / i64(b & ~1ull | 2))                                      \
  X(min(i64(a), i64(b)), std::min<i64>(a, b)) X(a << (b & 63), a << (b & 63))                      \
  X(i64(a) >> (b & 63), i64(a) >> (b & 63)) X(a > b, a > b)                                        \
  X(__umul64hi(a, b), u64(u128(a) * b >> 64)) X(__mul64hi(a, b), i64(i128(i64(a)) * i64(b) >> 64)) \
  X(u64((u128(a) * b + c) >> 61), u64((u128(a) * b + c) >> 61))                                    \
  X(u64((u128(a) << 64 | b) / (c | 1)), u64((u128(a) << 64 | b) / (c | 1)))                        \
  X(__popcll(a), __builtin_popcountll(a)) X(__clzll(a), a ? __builtin_clzll(a) : 64)               \
  X(__ffsll(a), __builtin_ffsll(a)) X(__brevll(a), reversed(a, 64))                                \
  ROUNDED(X, __ll2float, (a), float(i64(a))) ROUNDED(X, __ull2float, (a), float(a))                \
  ROUNDED(X, __ll2double, (a), double(i64(a))) ROUNDED(X, __ull2double, (a), double(a))            \
  ROUNDED(X, __int2float, (int(a)), float(int(a))) ROUNDED(X, __uint2float, (u32(a)), float(u32(a))) \
  X(double(int(a)), double(int(a))) X(__ll2half_rz(a), __ll2half_rz(a))

// This file is compiled without optimisation, so the host's arithmetic obeys the mode.
template <class F> auto in_mode(int mode, F compute) {
  fesetround(mode);
  auto result = compute();
  fesetround(FE_TONEAREST);
  return result;
}
#define IN_MODE(mode, host) in_mode(mode, [&] { return host; })
#define ROUNDED(X, name, arguments, host)                                                          \
  X(name##_rn arguments, IN_MODE(FE_TONEAREST, host))                                              \
  X(name##_rz arguments, IN_MODE(FE_TOWARDZERO, host))                                             \
  X(name##_ru arguments, IN_MODE(FE_UPWARD, host))                                                 \
  X(name##_rd arguments, IN_MODE(FE_DOWNWARD, host))

u64 reversed(u64 value, int width) {
  u64 result = 0;
  for (int bit = 0; bit < width; bit++)
    result = result << 1 | (value >> bit & 1);
  return result;
}
FAMILY(long_integers, u64, LONGS, LONG_INTEGERS)

template <class F> u32 by_part(int width, F part) {
  u32 result = 0;
  for (int shift = 0; shift < 32; shift += width)
    result |= (u32(part(shift)) & ((1u << width) - 1)) << shift;
  return result;
}
#define BITS(part) by_part(1, [&](u32 i) { return part; })
#define BYTES(part) by_part(8, [&](u32 i) { return part; })
#define SHORTS(part) by_part(16, [&](u32 i) { return part; })
#define U8(x, i) int((x) >> (i) & 255)
#define S8(x, i) int((signed char)((x) >> (i)))
#define SUM4(part) [&] { u32 sum = 0; for (int i = 0; i < 32; i += 8) sum += part; return sum; }()

u32 field(u32 a, u32 start, u32 length, bool sign) {
  bool fill = sign && length && a >> std::min(start + length - 1, 31u) & 1;
  return BITS(i < length && start + i < 32 ? a >> (start + i) & 1 : fill);
}
u32 selected_byte(u64 bytes, u32 choice) {
  int byte = (signed char)(bytes >> 8 * (choice & 7));
  return choice & 8 ? byte >> 7 : byte;
}
int nth_bit(u32 mask, int at, int count) {
  for (int step = count > 0 ? 1 : -1; at >= 0 && at < 32; at += step)
    if (mask >> at & 1 && (count -= step) == 0)
      return at;
  return -1;
}

#define BIT_FIELDS(X)                                                                              \
  X((a & b | ~c) ^ a, (a & b | ~c) ^ a) X(PTX("cnot.b32 %0, %1"), u32(!a))                         \
  X(PTX("lop3.b32 %0, %1, %2, %3, 0x1a"), (a & b | c) ^ a)                                         \
  X(PTX2("shl.b32"), b < 32 ? a << b : 0) X(PTX2("shr.u32"), b < 32 ? a >> b : 0)                  \
  X(PTX2("shr.s32"), int(a) >> std::min(b, 31u))                                                   \
  X(__funnelshift_l(a, b, c), u32((u64(b) << 32 | a) << (c & 31) >> 32))                           \
  X(__funnelshift_rc(a, b, c), u32((u64(b) << 32 | a) >> std::min(c, 32u)))                        \
  X(__popc(a), __builtin_popcount(a)) X(__clz(a), a ? __builtin_clz(a) : 32)                       \
  X(__ffs(a), __builtin_ffs(a)) X(__brev(a), u32(reversed(a, 32)))                                 \
  X(PTX("bfind.s32 %0, %1"), 30 - __builtin_clrsb(a))                                              \
  X(PTX("bfind.shiftamt.u32 %0, %1"), a ? __builtin_clz(a) : -1)                                   \
  X(PTX3("bfe.u32"), field(a, b & 255, c & 255, false))                                            \
  X(PTX3("bfe.s32"), field(a, b & 255, c & 255, true))                                             \
  X(PTX("bfi.b32 %0, %1, %2, %3, 9"), BITS(i - (c & 255) < 9 ? a >> (i - (c & 255)) : b >> i))     \
  X(PTX3("prmt.b32"), BYTES(selected_byte(u64(b) << 32 | a, c >> i / 2)))                          \
  X(PTX3("prmt.b32.f4e"), u32((u64(b) << 32 | a) >> 8 * (c & 3)))                                  \
  X(PTX2("bmsk.clamp.b32"), BITS(i >= a && i - a < b))                                             \
  X(PTX2("szext.wrap.s32"), field(a, 0, b & 31, true))                                             \
  X(__fns(a, b & 31, 2), nth_bit(a, b & 31, 2)) X(__fns(a, b & 31, -3), nth_bit(a, b & 31, -3))    \
  X(__dp4a(int(a), int(b), int(c)), c + SUM4(S8(a, i) * S8(b, i)))                                 \
  X(__dp2a_hi(a, b, c), c + u16(a) * U8(b, 16) + (a >> 16) * U8(b, 24))                            \
  X(__vabsdiffu4(a, b), BYTES(abs(U8(a, i) - U8(b, i))))                                           \
  X(__vsadu4(a, b), SUM4(abs(U8(a, i) - U8(b, i))))                                                \
  X(__vaddss4(a, b), BYTES(std::clamp(S8(a, i) + S8(b, i), -128, 127)))                            \
  X(__vmaxs2(a, b), SHORTS(std::max(short(a >> i), short(b >> i))))                                \
  X(PTX3("vsub4.u32.u32.u32.sat"), BYTES(std::max(U8(a, i) - U8(b, i), 0)))
FAMILY(bit_fields, u32, WORDS, BIT_FIELDS)

template <class T> T lesser(T a, T b) { return a == b && std::signbit(b) ? b : a == b ? a : std::fmin(a, b); }
float flushed(float value) { return fabsf(value) < FLT_MIN ? copysignf(0, value) : value; }
float unit(float value) { return value > 0 ? std::min(value, 1.f) : 0; }

template <class I> I whole(long double value, I for_nan) {
  long double least = std::numeric_limits<I>::min(), most = std::numeric_limits<I>::max();
  return std::isnan(value) ? for_nan : I(std::clamp(nearbyintl(value), least, most));
}

#define COMPARISONS(X)                                                                             \
  X(a < b, a < b) X(!(a >= b), !(a >= b)) X(a == b, a == b) X(a != b, a != b)                      \
  X(fmin(a, b), lesser(a, b)) X(fmax(a, b), -lesser(-a, -b)) X(-a, -a) X(fabs(a), std::fabs(a))    \
  X(copysign(a, b), std::copysign(a, b)) X(bool(isnan(a)), std::isnan(a))                          \
  X(floor(a), std::floor(a)) X(ceil(a), std::ceil(a)) X(trunc(a), std::trunc(a))                   \
  X(rint(a), std::rint(a)) X(round(a), std::round(a)) X(fmod(a, b), std::fmod(a, b))

#define SINGLE(X)                                                                                  \
  COMPARISONS(X)                                                                                   \
  ROUNDED(X, __fadd, (a, b), a + b) ROUNDED(X, __fsub, (a, b), a - b)                              \
  ROUNDED(X, __fmul, (a, b), a * b) ROUNDED(X, __fdiv, (a, b), a / b)                              \
  ROUNDED(X, __fmaf, (a, b, c), fmaf(a, b, c)) ROUNDED(X, __frcp, (a), 1 / a)                      \
  ROUNDED(X, __fsqrt, (a), sqrtf(a)) ROUNDED(X, __float2int, (a), whole<int>(a, 0))                \
  ROUNDED(X, __float2uint, (a), whole<u32>(a, 0))                                                  \
  ROUNDED(X, __float2ll, (a), whole<i64>(a, LLONG_MIN))                                            \
  X(double(a), double(a)) X(__saturatef(a), unit(a))                                               \
  X(PTX2("mul.ftz.f32"), flushed(flushed(a) * flushed(b)))                                         \
  X(PTX3("fma.rn.sat.f32"), unit(fmaf(a, b, c)))                                                   \
  X(PTX2("set.gtu.ftz.f32.f32"), float(!(flushed(a) <= flushed(b))))                               \
  X(PTX("testp.subnormal.f32 p, %1; selp.u32 %0, 1, 0, p"), u32(std::fpclassify(a) == FP_SUBNORMAL)) \
  X(expf(a), near(expf(a))) X(logf(a), near(logf(a))) X(sinf(a), near(sinf(a)))                    \
  X(powf(a, b), near(powf(a, b))) X(rsqrtf(a), near(1 / sqrtf(a))) X(tanhf(a), near(tanhf(a)))     \
  X(atan2f(a, b), near(atan2f(a, b)))
FAMILY(single, float, FLOATS, SINGLE)

#define DOUBLE(X)                                                                                  \
  COMPARISONS(X)                                                                                   \
  ROUNDED(X, __dadd, (a, b), a + b) ROUNDED(X, __dmul, (a, b), a * b)                              \
  ROUNDED(X, __ddiv, (a, b), a / b) ROUNDED(X, __fma, (a, b, c), fma(a, b, c))                     \
  ROUNDED(X, __drcp, (a), 1 / a) ROUNDED(X, __dsqrt, (a), sqrt(a))                                 \
  ROUNDED(X, __double2float, (a), float(a)) ROUNDED(X, __double2int, (a), whole<int>(a, INT_MIN))  \
  ROUNDED(X, __double2ull, (a), whole<u64>(a, 1ull << 63))                                         \
  X(__double2half(a), __double2half(a)) X(exp(a), near(exp(a))) X(log(a), near(log(a)))            \
  X(cos(a), near(cos(a))) X(pow(a, b), near(pow(a, b))) X(cbrt(a), near(cbrt(a)))
FAMILY(double_precision, double, DOUBLES, DOUBLE)

// NVIDIA's headers do these in software on the host.
#define SAME(X, expression) X(expression, expression)
#define EACH_MODE(X, name) SAME(X, name##_rn(a)) SAME(X, name##_rz(a)) SAME(X, name##_ru(a)) SAME(X, name##_rd(a))
#define NARROWING(X) EACH_MODE(X, __float2half) EACH_MODE(X, __float2bfloat16)
FAMILY(narrowing, float, FLOATS, NARROWING)

#define HIGH(pair) (pair).y
#define SIXTEEN_BITS(X, T, Pair)                                                                   \
  SAME(X, __hadd_rn(a, b)) SAME(X, __hsub_rn(a, b)) SAME(X, __hmul_rn(a, b)) SAME(X, -a)           \
  SAME(X, __habs(a)) SAME(X, __hmax(a, b)) SAME(X, __hadd_sat(a, b)) SAME(X, a < b)                \
  SAME(X, __hgeu(a, b)) SAME(X, float(a)) SAME(X, int(a))                                          \
  X(HIGH(Pair(c, a) * Pair(c, b)), a * b) X((Pair(a, c) - Pair(b, c)).x, a - b)                    \
  X(HIGH(__hle2(Pair(c, a), Pair(a, b))), T(float(a <= b)))                                        \
  X(__hlt2_mask(Pair(a, b), Pair(b, c)), (a < b ? 0xffffu : 0) | (b < c ? 0xffff0000 : 0))
#define HALF(X)                                                                                    \
  SIXTEEN_BITS(X, __half, __half2)                                                                 \
  X(__hfma(a, b, c), __double2half(fma(double(float(a)), double(float(b)), double(float(c)))))     \
  X(hrint(a), __half(rintf(a)))
FAMILY(half_precision, __half, HALVES, HALF)
#define BFLOAT(X) SIXTEEN_BITS(X, bf16, __nv_bfloat162)
FAMILY(bfloat, bf16, HALVES, BFLOAT)
