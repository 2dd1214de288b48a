#pragma once

#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "base/entry.h"
#include "base/hash.h"
#include "base/system/file.h"
#include "storage/datasets/dataset_folder.h"
#include "storage/datasets/draft.h"
#include "storage/store.h"

namespace embank {

// Adds entries, and perhaps a data set, all or not at all.
//
// Entries go straight into the store, so that an import needs no more disk than they do. Their keys
// go to a journal first, by which they are taken out again unless Commit succeeds. After a kill,
// opening the store does that. One runs at a time, on one thread.
class EntryImport {
 public:
  struct Record {
    Key input;
    std::string bytes;
  };

  static absl::StatusOr<std::unique_ptr<EntryImport>> Start(Store& store,
                                                            const Store::ShouldStop& stop);
  // Takes out what earlier imports have left. If that fails, their journal stays for another try.
  static absl::Status UndoUnfinished(Store::State& state);
  static bool IsUnfinishedIn(const DatasetFolder& folder);

  static absl::StatusOr<Record> MakeRecord(const ViewId& view, const Key& input,
                                           const Entry& entry);

  EntryImport(const EntryImport&) = delete;
  EntryImport& operator=(const EntryImport&) = delete;
  ~EntryImport();

  // The store keeps the entries that it has. Each call waits for the disk, so pass megabytes.
  absl::Status Add(const ViewId& view, std::span<const Record> records);
  // Returns what `draft` has become, unless that is null.
  absl::StatusOr<DatasetPtr> Commit(DatasetDraft* draft);

  const MergeCounts& counts() const { return counts_; }

 private:
  EntryImport(Store& store, std::shared_ptr<void> turn) : store_(store), turn_(std::move(turn)) {}

  absl::Status CheckRoomToUndo(const ViewId& view, std::span<const Record> records);
  absl::Status Note(std::string_view keys);

  Store& store_;
  Store::State& state_ = store_.state();
  const std::shared_ptr<void> turn_;
  fs::path journal_path_;
  Fd journal_;
  MergeCounts counts_;
};

}  // namespace embank
