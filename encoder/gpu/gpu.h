// A build has gpu_cuda.cc if its LibTorch has CUDA, and otherwise gpu_none.cc.

#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "encoder/device.h"

namespace embank {

int CountGpus();

// For `memory`, see DeviceOptions::gpu_memory.
absl::StatusOr<Device> OpenGpu(int index, uint64_t memory);

}  // namespace embank
