#pragma once

#include <map>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "base/system/file.h"

namespace embank {

// The models that a worker on its own may load, by fingerprint. Only its operator names them.
class AllowedModels {
 public:
  // Each is a folder or a Hub name, which is downloaded now.
  static absl::StatusOr<AllowedModels> Load(std::span<const std::string> models);

  absl::StatusOr<fs::path> Find(const std::string& fingerprint) const;

 private:
  std::map<std::string, fs::path> folders_;
};

}  // namespace embank
