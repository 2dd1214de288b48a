// What the files that work on an open store share.

#pragma once

#include <memory>
#include <optional>
#include <set>

#include "absl/synchronization/mutex.h"
#include "storage/datasets/dataset_folder.h"
#include "storage/direct/read_ahead.h"
#include "storage/fault_recovery.h"
#include "storage/key_claims.h"
#include "storage/rocks/database.h"
#include "storage/size_limit.h"
#include "storage/store.h"
#include "storage/write_pacer.h"

namespace embank {

struct Store::State {
  State(std::unique_ptr<Database> own, std::unique_ptr<Database> base, const StoreOptions& options);

  struct NewRecord {
    Key input;
    std::string_view bytes;
    uint64_t missed_at = 0;  // As in NewEntry.
  };

  // Returns for each the record that was there already, or else null.
  std::vector<absl::StatusOr<RecordPtr>> PutIfAbsent(const ViewId& view,
                                                     std::span<const NewRecord> records);
  absl::StatusOr<RecordPtr> PutIfAbsent(const ViewId& view, const Key& input,
                                        std::string_view record);
  // Takes the models and names of `source` that this store lacks, and lines of unknown kinds.
  absl::Status ImportCatalog(const Database& source);
  // Likewise, but only of the models with those fingerprints.
  absl::Status ImportModels(const Database& source, const std::set<std::string>& fingerprints);
  absl::Status ImportLines(const CatalogEntries& lines);

  // An import that fails takes its entries out again, so whoever counts on entries that it finds
  // waits for that. It has its turn for as long as the result lives, on this thread.
  absl::StatusOr<std::shared_ptr<void>> AwaitTurnToImport(const ShouldStop& stop);

  const std::unique_ptr<Database> own;
  const std::unique_ptr<Database> base;  // May be null.
  const size_t max_views;
  DatasetFolder own_datasets;
  std::optional<DatasetFolder> base_datasets;
  ReadAhead read_ahead;
  SizeLimit limit;
  // Taken in this order.
  absl::Mutex import_mutex;
  absl::Mutex datasets_mutex;  // For changing `own_datasets`.
  absl::Mutex catalog_mutex;
  absl::Mutex families_mutex;  // Writers of entries share it, and who drops a family has it alone.
  KeyClaims claims;
  WritePacer pacer;
  FaultRecovery fault_recovery;
};

// Counts a record that PutIfAbsent has answered with `ours`.
void CountMerged(const EntryKey& key, const RecordPtr& ours, std::string_view theirs,
                 MergeCounts& counts);

}  // namespace embank
