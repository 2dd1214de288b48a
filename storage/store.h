#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "base/entry.h"
#include "base/file.h"
#include "storage/catalog.h"
#include "storage/keys.h"
#include "storage/store_folder.h"

namespace embank {

// Entries, and the models and views that they belong to, in one folder. Thread-safe.
class Store {
 public:
  static constexpr size_t kDefaultCacheBytes = size_t{1} << 30;

  // Creates the store if the folder is missing or empty. ABORTED if another process has it open.
  static absl::StatusOr<std::unique_ptr<Store>> Open(const fs::path& path,
                                                     size_t cache_bytes = kDefaultCacheBytes);

  // Writes everything to disk. Entries that were read stay valid.
  ~Store();

  enum class Reuse { kLikely, kUnlikely };

  // NOT_FOUND if there is no record, and DATA_LOSS if it is damaged.
  absl::StatusOr<Entry> Find(const ViewId& view, const Key& input, Reuse reuse = Reuse::kLikely);

  // The caller must have found no whole entry there, and must not race with another Put of it. The
  // entry is on disk within seconds.
  absl::Status Put(const ViewId& view, const Key& input, const Entry& entry);

  // Records, durably, that `name` now stands for `model`.
  absl::Status Remember(const std::string& name, const NameRecord& latest,
                        const ModelDescription& model);
  // NOT_FOUND if there is none.
  absl::StatusOr<NameRecord> FindName(std::string_view name) const;
  absl::StatusOr<ModelRecord> FindModel(std::string_view fingerprint) const;
  absl::StatusOr<std::vector<std::string>> Names() const;

  const StoreFolder& folder() const;

 private:
  struct State;

  explicit Store(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace embank
