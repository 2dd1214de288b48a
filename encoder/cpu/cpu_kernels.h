#pragma once

#include <memory>

#include "encoder/forward/kernels.h"

namespace embank {

// For float32 and int8. A token's result is the same to the bit in any batch and on any number of
// threads.
std::unique_ptr<Kernels> MakeCpuKernels();

}  // namespace embank
