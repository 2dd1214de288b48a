#pragma once

#include <c10/util/Exception.h>

namespace embank {

// Whether LibTorch's allocator has found no room, or CUDA itself, as for a context or a kernel.
inline bool IsOutOfMemory(const c10::Error& error) {
  constexpr int kCudaErrorMemoryAllocation = 2;
  const auto* const cuda = dynamic_cast<const c10::AcceleratorError*>(&error);
  return cuda != nullptr ? cuda->get_error_code() == kCudaErrorMemoryAllocation
                         : dynamic_cast<const c10::OutOfMemoryError*>(&error) != nullptr;
}

}  // namespace embank
