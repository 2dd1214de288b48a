// Making a store whole again from its files alone, whatever has happened to RocksDB's list of them.

#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/hash.h"
#include "base/system/file.h"

namespace embank {

struct RepairOptions {
  bool is_dry_run = false;  // It then writes only to a temporary folder.
  // If set, is told after each file how many of the store's bytes have been read.
  std::function<void(uint64_t done, uint64_t total)> on_progress;
};

struct RepairedView {
  ViewId id;  // Its canonical text is empty if the catalog has lost that.
  int64_t kept = 0;
  int64_t lost = 0;  // Known to have been stored, and whole in no file.
};

struct RepairReport {
  bool was_whole = false;  // Then nothing has been changed.
  std::vector<RepairedView> views;
  std::vector<std::string> names;  // Of models.
  std::vector<std::string> datasets;
  std::vector<std::string> lost_datasets;
  // A file that lists entries is damaged or gone, so more may be lost than can be counted.
  bool may_have_lost_more = false;
  // As paths within the store.
  std::vector<std::string> damaged_files;
  std::vector<std::string> missing_files;
  std::vector<std::string> replaced_files;  // CURRENT and the manifest, if the store did not open.
  fs::path set_aside_in;  // Where the damaged and replaced files are. Empty if none was moved.
};

// Whole blob files stay where they are, so it needs room only for new tables and for the records of
// damaged files. If it is killed, it loses nothing and can be run again. ABORTED if another process
// has the store open.
absl::StatusOr<RepairReport> RepairStore(const fs::path& path, const RepairOptions& options);

}  // namespace embank
