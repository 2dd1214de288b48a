// LibTorch's binary interface changes with each version. So the code that uses it is a module,
// compiled once for each version, and this is the module's one entry point.

#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "encoder/device.h"

// Opens that GPU, or else the CPU.
extern "C" void EmbankOpenDevice(std::optional<int> gpu, int threads,
                                 absl::StatusOr<embank::Device>& device);
