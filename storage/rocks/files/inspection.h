// Whether a database's files add up. Opening one makes RocksDB delete every file that its manifest
// does not list, so this comes first, and writes nothing.

#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "base/system/file.h"
#include "storage/rocks/files/names.h"

namespace embank {

struct Inspection {
  bool was_left_open = false;  // By this version or a later one.
  // What a crash has left, and RocksDB will delete: logs, and files that no manifest lists.
  std::vector<DatabaseFile> leftovers;
};

// DATA_LOSS if they don't, with a cause such as "db/CURRENT is missing". `had_owner` tells that a
// daemon did not get to remove its record: that is how the crash of an earlier version shows.
absl::StatusOr<Inspection> InspectDatabase(const fs::path& folder, bool had_owner);

// The manifest that CURRENT names, with its size.
absl::StatusOr<ManifestPosition> FindManifest(const fs::path& folder);

}  // namespace embank
