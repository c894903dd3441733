// Thrust's own header, and then the functors that Thrust 3 has removed.
#pragma once
#pragma GCC system_header
#include_next <thrust/functional.h>

#if THRUST_VERSION >= 300000
// Its algorithms used to bring these in.
#include <thrust/pair.h>
#include <thrust/tuple.h>
#ifndef __CUDACC_RTC__
#include <iostream>
#endif

THRUST_NAMESPACE_BEGIN
template <class Argument, class Result>
struct unary_function {
  using argument_type = Argument;
  using result_type = Result;
};

template <class First, class Second, class Result>
struct binary_function {
  using first_argument_type = First;
  using second_argument_type = Second;
  using result_type = Result;
};

template <class T = void>
using identity = ::cuda::std::identity;
THRUST_NAMESPACE_END
#endif
