#pragma once

#include <cstddef>
#include <string>

#include "absl/status/statusor.h"
#include "base/options.h"

namespace embank {

struct Device {
  std::string name;  // As LibTorch names it.
  std::string description;
  DType auto_precision = DType::kFloat32;  // What `precision=auto` computes in.
  size_t batch_tokens = 0;                 // How many tokens to run at once.
};

// `name` is "cpu", "cuda", "cuda:N", or "auto" for the first GPU if there is one. `threads` sets
// the CPU threads of the whole process; 0 leaves LibTorch's default.
absl::StatusOr<Device> OpenDevice(const std::string& name, int threads);

}  // namespace embank
