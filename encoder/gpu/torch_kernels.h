#pragma once

#include <memory>

#include "encoder/forward/kernels.h"
#include "encoder/gpu/fused_attention.h"

namespace embank {

// LibTorch's own operations, in any type and on any device. None waits for the device.
std::unique_ptr<Kernels> MakeTorchKernels(FusedAttention fused);

}  // namespace embank
