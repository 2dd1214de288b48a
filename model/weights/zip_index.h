#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "base/system/file.h"

namespace embank {

// Bytes of a file, as that file claims. They may lie past its end.
struct Extent {
  uint64_t offset = 0;
  uint64_t bytes = 0;
};

// Where each member of a zip archive lies, by name. Compressed members are refused.
absl::StatusOr<std::map<std::string, Extent>> ReadZipIndex(const fs::path& path);

}  // namespace embank
