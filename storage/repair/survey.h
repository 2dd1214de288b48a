// The first step of a repair: learning the catalog and the views from whichever files still tell.

#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/hash.h"
#include "base/system/file.h"
#include "storage/format/catalog_copy.h"
#include "storage/rocks/files/names.h"

namespace embank {

struct Survey {
  fs::path folder;  // The database's.
  std::vector<DatabaseFile> files;
  CatalogEntries catalog;
  bool is_catalog_copy_damaged = false;
  std::vector<Key> views;  // Every one that any file names. Some may have no records.
  // For each of those, the id that most of its blob files have in their headers.
  std::map<Key, uint32_t> family_ids;
  std::set<std::string> damaged_files;  // Among the logs and the catalog's tables.
};

// UNIMPLEMENTED if the store has a part that only a newer version knows.
absl::StatusOr<Survey> SurveyStore(const fs::path& store);

absl::Status NeedsNewerVersion();

}  // namespace embank
