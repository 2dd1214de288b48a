#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "base/entry.h"
#include "base/hash.h"
#include "base/system/file.h"
#include "storage/folder/store_folder.h"
#include "storage/format/catalog.h"

namespace embank {

class LocatedEntries;

struct StoreOptions {
  size_t cache_bytes = size_t{1} << 30;
  uint64_t max_bytes = 0;   // On disk. 0: no limit.
  size_t max_views = 1024;  // Each takes memory, and makes the next slower to add.
  fs::path base;            // If set, a store that is only read, for what this one lacks.
  // If set, is told on another thread whenever Store::Problem has changed.
  std::function<void(const std::string& problem)> on_problem;
};

struct StoredView {
  ViewId id;
  int64_t entries = 0;
  uint64_t bytes = 0;
  bool is_in_base = false;
};

struct VerifiedView {
  ViewId id;
  int64_t entries = 0;
  int64_t damaged = 0;
  bool has_damaged_tables = false;  // Its files fail RocksDB's own checksums.
  int64_t recovered = 0;            // With `drop`: whole records that could not be read before.
};

struct NewEntry {
  Key input;
  absl::StatusOr<Entry> entry;
  uint64_t missed_at = 0;  // Store::Now before a look-up that missed it, which spares another.
};

struct MergeCounts {
  int64_t added = 0;
  int64_t equal = 0;
  int64_t conflicts = 0;  // Both had the entry, with other bytes.
  int64_t damaged = 0;    // In the source, and so left out.
  // The names of the source's data sets, by what has become of them.
  std::vector<std::string> datasets;
  std::vector<std::string> conflicting_datasets;  // The store keeps its own of that name.
  std::vector<std::string> damaged_datasets;
};

// Entries, and the models and views that they belong to, in one folder. datasets/ has the calls for
// its data sets. Thread-safe.
class Store {
 public:
  struct State;

  // The calls that take one can run for long. They fail with CANCELLED once it returns true.
  using ShouldStop = std::function<bool()>;

  // Creates the store if the folder is missing or empty. ABORTED if another process has it open.
  // DATA_LOSS, with nothing changed, if its files don't add up.
  static absl::StatusOr<std::unique_ptr<Store>> Open(const fs::path& path,
                                                     const StoreOptions& options = {});

  // Writes everything to disk. Entries that were read stay valid.
  ~Store();

  // NOT_FOUND if there is no record, DATA_LOSS if it is damaged, and UNIMPLEMENTED if only a newer
  // version can read it.
  absl::StatusOr<Entry> Find(const ViewId& view, const Key& input) const;

  // The fast way to many entries. `inputs` and the store must outlive the result. With `needs_all`,
  // it may give up at the first that it does not find.
  LocatedEntries Locate(const ViewId& view, const RowFormat& format, std::span<const Key> inputs,
                        bool needs_all = false) const;

  // A moment in the order of writes. An entry that was missing after it is still missing, unless
  // the store may have gained it since.
  uint64_t Now() const;
  bool MayHaveGained(const EntryKey& key, uint64_t since) const;

  // The first write wins, so each entry becomes what the store now has, or an error. That is on
  // disk within seconds. Their inputs must differ.
  void Put(const ViewId& view, std::span<NewEntry> entries);
  absl::StatusOr<Entry> Put(const ViewId& view, const Key& input, const Entry& entry);

  // Fails while the store is not at its path or the disk takes no writes, and once Puts have filled
  // `max_bytes`.
  absl::Status CheckRoom() const;
  // Such as a full disk, or a damaged table. Empty if there is none.
  std::string Problem() const;

  // Waits until every entry is on disk.
  absl::Status Sync() const;

  // Of its own entries' files.
  uint64_t BytesOnDisk() const;

  // Records, durably, that `name` now stands for `model`.
  absl::Status Remember(const std::string& name, const NameRecord& latest,
                        const ModelDescription& model);
  // NOT_FOUND if there is none.
  absl::StatusOr<NameRecord> FindName(std::string_view name) const;
  absl::StatusOr<ModelRecord> FindModel(std::string_view fingerprint) const;
  absl::StatusOr<std::vector<std::string>> Names() const;
  absl::StatusOr<std::vector<ModelRecord>> Models() const;

  // Its canonical text is empty if neither the store nor its base has that view.
  ViewId IdOf(const Key& view) const;
  // Counting reads every key.
  absl::StatusOr<std::vector<StoredView>> Views(bool count_entries, const ShouldStop& stop) const;

  // Its space comes back at once.
  absl::Status RemoveView(const Key& view);
  // Removes what the catalog has of it, and the names that stand for it.
  absl::Status ForgetModel(const std::string& fingerprint);

  // Reads every entry. With `drop`, what is damaged is gone afterwards, and what is whole can be
  // read.
  absl::StatusOr<std::vector<VerifiedView>> Verify(bool drop, const ShouldStop& stop);

  // Makes a store at `path`, whole or not at all, of what this one has now, apart from its base.
  absl::Status Backup(const fs::path& path, const ShouldStop& stop = nullptr) const;

  // Adds what the store at `source` has and this one lacks. Nothing may have that open for writing.
  absl::StatusOr<MergeCounts> Merge(const fs::path& source, const ShouldStop& stop);
  // Takes only the data set `name`, which replaces any of that name, and its entries under `views`.
  // It adds all of that or nothing.
  absl::StatusOr<MergeCounts> MergeDataset(const fs::path& source, std::string_view name,
                                           std::span<const Key> views, const ShouldStop& stop);

  StoreFolder& folder();
  // For the files of storage/ alone.
  State& state() { return *state_; }

 private:
  explicit Store(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace embank
