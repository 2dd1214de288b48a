#pragma once

#include <memory>

#include "encoder/cpu/simd.h"
#include "encoder/forward/kernels.h"

namespace embank {

// In float32, with no padding.
std::unique_ptr<Attention> PlanCpuAttention(const Simd& simd, const BatchShape& shape);

}  // namespace embank
