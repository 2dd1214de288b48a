#pragma once

#include <memory>

#include "encoder/cpu/simd.h"
#include "encoder/forward/kernels.h"

namespace embank {

// Lays float32 weights out in the order in which `simd` reads them. Mapped ones stay as they are.
std::unique_ptr<PackedLinear> PackForCpu(const Simd& simd, const LinearWeights& weights);

}  // namespace embank
