// The second step of a repair: reading every file once, and indexing each whole record.

#pragma once

#include <cstdint>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "storage/repair/new_index.h"
#include "storage/repair/repair.h"
#include "storage/repair/survey.h"

namespace embank {

struct Salvaged {
  std::set<uint64_t> blob_files_in_use;  // The others' records have been copied.
  std::set<std::string> damaged_files;
  std::set<std::string> missing_files;  // The blob files that a table leads to in vain.
  // Whether the old tables give exactly the locations that the records of those blob files have.
  bool do_tables_match_blobs = false;
};

absl::StatusOr<Salvaged> SalvageRecords(const Survey& survey, NewIndex& index,
                                        const RepairOptions& options);

}  // namespace embank
