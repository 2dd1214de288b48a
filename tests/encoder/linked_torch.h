#pragma once

#include "encoder/torch_module.h"
#include "tests/support/unit.h"

namespace embank {

// These tests reach into LibTorch, so they are linked to it and to the module's code.
inline Device OpenLinkedCpu() {
  absl::StatusOr<Device> device;
  EmbankOpenDevice(std::nullopt, /*threads=*/2, device);
  return Must(device);
}

}  // namespace embank
