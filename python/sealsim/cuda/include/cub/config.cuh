// CUB's own header, which all its others include, and then the functors that CUB 3 has removed.
#pragma once
#pragma GCC system_header
#include_next <cub/config.cuh>

#if CUB_VERSION >= 300000
#include <cuda/functional>
#include <cuda/std/functional>

CUB_NAMESPACE_BEGIN
using Sum = ::cuda::std::plus<>;
using Difference = ::cuda::std::minus<>;
using Division = ::cuda::std::divides<>;
using Equality = ::cuda::std::equal_to<>;
using Inequality = ::cuda::std::not_equal_to<>;
using Max = ::cuda::maximum<>;
using Min = ::cuda::minimum<>;
CUB_NAMESPACE_END
#endif
