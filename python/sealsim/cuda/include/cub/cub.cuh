// CUB's own header, and then the iterators and the functions that CUB 3 has removed.
#pragma once
#pragma GCC system_header
#include_next <cub/cub.cuh>

#if CUB_VERSION >= 300000
#include <thrust/iterator/constant_iterator.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/discard_iterator.h>
#include <thrust/iterator/transform_iterator.h>

CUB_NAMESPACE_BEGIN
template <class Value, class Offset = ptrdiff_t>
using ConstantInputIterator = THRUST_NS_QUALIFIER::constant_iterator<Value>;
template <class Value, class Offset = ptrdiff_t>
using CountingInputIterator = THRUST_NS_QUALIFIER::counting_iterator<Value>;
template <class Offset = ptrdiff_t>
using DiscardOutputIterator = THRUST_NS_QUALIFIER::discard_iterator<>;
template <class Value, class Function, class Input, class Offset = ptrdiff_t>
using TransformInputIterator = THRUST_NS_QUALIFIER::transform_iterator<Function, Input, Value>;

__device__ inline unsigned LaneId() { return ::cuda::ptx::get_sreg_laneid(); }
__device__ inline unsigned WarpId() { return ::cuda::ptx::get_sreg_warpid(); }
__device__ inline void CTA_SYNC() { __syncthreads(); }
CUB_NAMESPACE_END
#endif
