#pragma once

#include <c10/util/Exception.h>

#include <algorithm>
#include <array>
#include <string_view>

namespace embank {

// Whether LibTorch's allocator has found no room, or anything else that takes memory: CUDA for a
// context or a kernel, its driver, cuBLAS for a handle or a workspace, or the host.
inline bool IsOutOfMemory(const c10::Error& error) {
  constexpr int kCudaErrorMemoryAllocation = 2;
  if (const auto* const cuda = dynamic_cast<const c10::AcceleratorError*>(&error))
    return cuda->get_error_code() == kCudaErrorMemoryAllocation;
  // For these LibTorch has neither a type nor a code.
  constexpr auto kTexts = std::to_array<std::string_view>(
      {"CUDA driver error: out of memory", "CUBLAS_STATUS_ALLOC_FAILED", "CUDA_ERROR_OUT_OF_MEMORY",
       "NVRTC_ERROR_OUT_OF_MEMORY", "DefaultCPUAllocator: can't allocate memory"});
  const auto is_said = [&error](std::string_view text) {
    return error.msg().find(text) != std::string::npos;
  };
  return dynamic_cast<const c10::OutOfMemoryError*>(&error) != nullptr ||
         std::ranges::any_of(kTexts, is_said);
}

}  // namespace embank
