// What this process can learn of NVIDIA's cards without LibTorch. None of it takes GPU memory.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "base/system/file.h"

namespace embank {

struct Gpu {
  std::string name;
  uint64_t memory = 0;
};

struct GpuDriver {
  int cuda = 0;           // The latest major version that it runs.
  std::vector<Gpu> gpus;  // Under CUDA_VISIBLE_DEVICES.
};

// Of the device "cuda" or "cuda:N".
std::optional<int> GpuIndex(std::string_view device);

// The error tells why the driver does not work.
absl::StatusOr<GpuDriver> AskGpuDriver();

// Whether `--device auto` means a GPU: the machine has a card, working or not, and
// CUDA_VISIBLE_DEVICES does not hide them all. Tests have /dev and /sys under another `root`.
bool ExpectsGpu(const fs::path& root = "/");

}  // namespace embank
