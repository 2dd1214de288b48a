#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/system/file.h"
#include "model/hub/cache.h"
#include "model/spec/config.h"

namespace embank {

// One commit as the cache has it, with no network. A snapshot holds only the files that someone has
// asked for, so a file that is not there may still be part of the model.
class CachedSnapshot final : public FileSource {
 public:
  CachedSnapshot(HubCache cache, std::string commit);

  std::string Name() const override { return cache_.repository(); }

  // False also where the cache can't tell, so look at CheckWhole before trusting the result.
  bool Has(const std::string& name) override;
  absl::StatusOr<fs::path> Fetch(const std::string& name) override;

  // NOT_FOUND, with a remedy, if a file that was asked for is missing or may be.
  absl::Status CheckWhole() const;

 private:
  const HubCache cache_;
  const std::string commit_;
  const fs::path folder_;
  const std::optional<std::set<std::string>> listing_;
  std::vector<std::string> lacking_;  // In the order in which they were asked for.
};

}  // namespace embank
