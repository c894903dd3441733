// What the bundled programs share: arguments, repeatable inputs, device arrays and the verdict.
#pragma once

#include <cuda_runtime.h>

#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#define CHECK(call) check((call), #call)

inline void check(cudaError_t error, const char *call) {
  if (error == cudaSuccess) return;
  fprintf(stderr, "%s: %s\n", call, cudaGetErrorString(error));
  exit(1);
}

// The most elements in one array, which leaves every index room in an int.
constexpr long MOST = 1L << 28;

// Refuses the program's arguments unless `holds`.
inline void require(bool holds, const char *rule) {
  if (holds) return;
  fprintf(stderr, "%s\n", rule);
  exit(2);
}

// The size of an array with these dimensions, which must be within the limit.
inline int elements(long x, long y, long z = 1) {
  require(x * y <= MOST && x * y * z <= MOST, "the arguments ask for an array of over 2^28 values");
  return static_cast<int>(x * y * z);
}

// Reads the program's arguments in order: positive whole numbers, then perhaps a variant's name.
class Arguments {
 public:
  Arguments(int argc, char **argv) : argc_(argc), argv_(argv) {}

  int next(const char *name, long most, long multiple_of = 1) {
    char *end = nullptr;
    long value = index_ < argc_ ? strtol(argv_[index_], &end, 10) : 0;
    if (value < 1 || value > most || value % multiple_of != 0 || *end != '\0') {
      fprintf(stderr, "argument %d (%s) must be a ", index_, name);
      if (multiple_of == 1) {
        fprintf(stderr, "whole number from 1 to %ld\n", most);
      } else {
        fprintf(stderr, "multiple of %ld, from %ld to %ld\n", multiple_of, multiple_of, most);
      }
      exit(2);
    }
    index_++;
    return static_cast<int>(value);
  }

  int last(const char *name, long most, long multiple_of = 1) {
    int value = next(name, most, multiple_of);
    finish();
    return value;
  }

  // Whether the last argument, which may be left out, names the `other` variant.
  bool last_is(const char *other, const char *usual) {
    const char *word = index_ < argc_ ? argv_[index_] : usual;
    if (strcmp(word, usual) != 0 && strcmp(word, other) != 0) {
      fprintf(stderr, "argument %d (variant) must be %s or %s\n", index_, usual, other);
      exit(2);
    }
    index_++;
    finish();
    return strcmp(word, other) == 0;
  }

 private:
  void finish() const {
    if (index_ >= argc_) return;
    fprintf(stderr, "argument %d (%s) is one too many\n", index_, argv_[index_]);
    exit(2);
  }

  int argc_, index_ = 1;
  char **argv_;
};

// Knuth's MMIX generator, so that inputs are the same everywhere.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  int below(int bound) {
    state_ = state_ * 6364136223846793005ULL + 1442695040888963407ULL;
    return static_cast<int>((state_ >> 33) % bound);
  }

  // From 0 up to 1.
  float unit() { return static_cast<float>(below(1 << 24)) / (1 << 24); }

  std::vector<float> units(size_t count) {
    std::vector<float> values(count);
    for (float &value : values) value = unit();
    return values;
  }

 private:
  uint64_t state_;
};

template <typename T>
class DeviceArray {
 public:
  explicit DeviceArray(size_t count) : count_(count) { CHECK(cudaMalloc(&data_, bytes())); }
  explicit DeviceArray(const std::vector<T> &host) : DeviceArray(host.size()) { upload(host); }
  DeviceArray(const DeviceArray &) = delete;
  ~DeviceArray() { cudaFree(data_); }

  operator T *() const { return data_; }

  void upload(const std::vector<T> &host) {
    CHECK(cudaMemcpy(data_, host.data(), bytes(), cudaMemcpyHostToDevice));
  }

  void clear() { CHECK(cudaMemset(data_, 0, bytes())); }

  std::vector<T> download() const {
    CHECK(cudaGetLastError());
    std::vector<T> host(count_);
    CHECK(cudaMemcpy(host.data(), data_, bytes(), cudaMemcpyDeviceToHost));
    return host;
  }

 private:
  size_t bytes() const { return count_ * sizeof(T); }

  T *data_ = nullptr;
  size_t count_;
};

// For kernels that move four values at a time.
inline float4 *quads(float *values) { return reinterpret_cast<float4 *>(values); }

inline int blocks_for(long threads, int block) {
  return static_cast<int>((threads - 1) / block + 1);
}

// Ends the program unless `got` is within `tolerance` of the host's value, relative to its size.
// A sum whose terms may cancel gives their size as `scale`.
inline void expect_one(const char *what, size_t index, double got, double wanted,
                       double tolerance = 0, double scale = 0) {
  if (std::fabs(got - wanted) <= tolerance * std::fmax(std::fabs(wanted), scale)) return;
  printf("FAIL: %s[%zu] is %.9g, not %.9g\n", what, index, got, wanted);
  exit(1);
}

template <typename T, typename Wanted>
void expect(const char *what, const std::vector<T> &got, const std::vector<Wanted> &wanted,
            double tolerance = 0, double scale = 0) {
  for (size_t i = 0; i < wanted.size(); i++) {
    expect_one(what, i, got[i], wanted[i], tolerance, scale);
  }
}

// For results that are costly on the host: the first, the last, and some at random.
inline std::vector<int> sample(size_t count) {
  std::vector<int> indices = {0, static_cast<int>(count) - 1};
  Random random(count);
  while (indices.size() < 1024) indices.push_back(random.below(static_cast<int>(count)));
  return indices;
}

inline int pass() {
  puts("PASS");
  return 0;
}
