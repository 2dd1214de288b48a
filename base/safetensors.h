// The table of contents of a .safetensors file.

#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/file.h"

namespace embank {

struct StoredTensor {
  std::string dtype;  // As the format names it: "F32", "BF16" and so on.
  std::vector<int64_t> shape;
  uint64_t offset = 0;  // From the file's start. The bytes lie within the file.
  uint64_t bytes = 0;
};

using TensorIndex = std::map<std::string, StoredTensor>;

absl::StatusOr<TensorIndex> ReadTensorIndex(const fs::path& path);

}  // namespace embank
