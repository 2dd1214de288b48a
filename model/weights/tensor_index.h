// The table of contents of a file of weights.

#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/system/file.h"

namespace embank {

struct StoredTensor {
  std::string dtype;  // As safetensors names it: "F32", "BF16" and so on.
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;  // In elements. None: row after row.
  uint64_t offset = 0;           // From the file's start. The bytes lie within the file.
  uint64_t bytes = 0;            // From the first element through the last.
};

using TensorIndex = std::map<std::string, StoredTensor>;

// Reads safetensors, and either format of torch.save. It never runs code from the file.
absl::StatusOr<TensorIndex> ReadTensorIndex(const fs::path& path);

}  // namespace embank
