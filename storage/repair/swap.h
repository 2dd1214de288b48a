// The last step of a repair: putting the new tables and manifest in place of the old ones.

#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/system/file.h"
#include "storage/repair/survey.h"
#include "storage/rocks/files/manifest.h"

namespace embank {

// Moves the files of `manifest` from `scratch` into the store, and `damaged` ones, given as paths
// within the store, to a new folder, whose name it returns. It deletes the old files whose whole
// contents have been carried over. At every moment each record is in some file of the database, and
// until the last step the store is refused, so a kill calls only for another repair.
absl::StatusOr<fs::path> SwapInIndex(const fs::path& store, const Survey& survey,
                                     const fs::path& scratch, const Manifest& manifest,
                                     const std::vector<std::string>& damaged);

}  // namespace embank
