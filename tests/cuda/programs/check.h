// What the test programs share. Each runs the case that its first argument names.
#pragma once
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>

#define CHECK(condition) \
  ((condition) ? (void)0 : (printf("line %d: %s\n", __LINE__, #condition), exit(1)))
#define OK(call) CHECK((call) == cudaSuccess)
#define FAILS(call, error) (CHECK((call) == (error)), CHECK(cudaGetLastError() == (error)))

static std::map<std::string, void (*)()> cases;

#define CASE(name)                                          \
  static void case_##name();                                \
  static bool listed_##name = (cases[#name] = case_##name); \
  static void case_##name()

template <class T>
T *managed(size_t count) {
  T *data;
  OK(cudaMallocManaged(&data, count * sizeof(T)));
  return data;
}

template <class T>
T *zeros(size_t count) {
  return (T *)memset((void *)managed<T>(count), 0, count * sizeof(T));
}

inline void finish() {
  OK(cudaGetLastError());
  OK(cudaDeviceSynchronize());
}

int main(int, char **argv) {
  cases.at(argv[1])();
  printf("passed\n");
}
