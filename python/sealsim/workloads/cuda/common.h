// What the bundled programs share: arguments, repeatable inputs, device arrays and the verdict.
#pragma once

#include <cuda_runtime.h>

#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

#define CHECK(call) check((call), #call)

inline void check(cudaError_t error, const char *call) {
  if (error == cudaSuccess) return;
  fprintf(stderr, "%s: %s\n", call, cudaGetErrorString(error));
  exit(1);
}

// Reads the program's arguments in order. Each is a positive whole number.
class Arguments {
 public:
  Arguments(int argc, char **argv) : argc_(argc), argv_(argv) {}

  int next(const char *name, long most, long multiple_of = 1) {
    char *end = nullptr;
    long value = index_ < argc_ ? strtol(argv_[index_], &end, 10) : 0;
    if (value < 1 || value > most || value % multiple_of != 0 || *end != '\0') {
      fprintf(stderr, "argument %d (%s) must be a multiple of %ld, from %ld to %ld\n", index_, name,
              multiple_of, multiple_of, most);
      exit(2);
    }
    index_++;
    return static_cast<int>(value);
  }

 private:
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

inline int blocks_for(long threads, int block) {
  return static_cast<int>((threads - 1) / block + 1);
}

// Ends the program unless each value is within `tolerance` of the host's, relative to its size.
template <typename T>
void expect(const char *what, const std::vector<T> &got, const std::vector<T> &wanted,
            double tolerance = 0) {
  for (size_t i = 0; i < wanted.size(); i++) {
    double error = std::fabs(static_cast<double>(got[i]) - static_cast<double>(wanted[i]));
    if (error <= tolerance * std::fabs(static_cast<double>(wanted[i]))) continue;
    printf("FAIL: %s[%zu] is %.9g, not %.9g\n", what, i, static_cast<double>(got[i]),
           static_cast<double>(wanted[i]));
    exit(1);
  }
}

inline int pass() {
  puts("PASS");
  return 0;
}
