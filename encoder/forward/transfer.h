// Copies between the CPU and a device. A GPU's go through pinned memory, so that they run beside
// the work of its other streams.

#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <span>

namespace embank {

// Memory on the CPU from which a copy to `device` need not wait.
at::Tensor Staging(at::IntArrayRef sizes, at::ScalarType type, at::Device device);

// These do not wait for the device.
at::Tensor Upload(const at::Tensor& values, at::Device device);
at::Tensor Upload(std::span<const int64_t> values, at::Device device);
at::Tensor Upload(std::span<const float> values, at::Device device);

// Returns a dense CPU tensor, once the current stream has computed it.
at::Tensor Download(const at::Tensor& values);

}  // namespace embank
