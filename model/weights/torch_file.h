// The two formats of torch.save, for a state dict. LibTorch's own reader refuses such files.

#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "base/system/file.h"
#include "model/weights/tensor_index.h"

namespace embank {

// Since PyTorch 1.6: a zip archive with a pickle, and a member for each storage.
absl::StatusOr<TensorIndex> ReadZippedTorchFile(const fs::path& path, int fd, uint64_t file_bytes);

// Before that: five pickles, and then the storages.
absl::StatusOr<TensorIndex> ReadLegacyTorchFile(int fd, uint64_t file_bytes);

}  // namespace embank
