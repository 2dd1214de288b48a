#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "storage/format/catalog_copy.h"

namespace embank {

class Database;

// A store's catalog. It is read from memory, and written both to RocksDB's default family and to a
// file, so that either can stand in for the other. Thread-safe.
class CatalogTable {
 public:
  explicit CatalogTable(const Database& database) : database_(database) {}

  absl::Status Load();
  // Whether RocksDB's copy is. Only a repair mends that.
  bool is_damaged() const { return is_damaged_; }

  // NOT_FOUND if there is none.
  absl::StatusOr<std::string> Find(std::string_view prefix, std::string_view name) const;
  // By name, without `prefix`.
  CatalogEntries List(std::string_view prefix) const;

  // Durably, or not at all.
  absl::Status Put(const CatalogEntries& entries);
  // Works on a full disk too, and is then written with the next change.
  void Erase(const std::vector<std::string>& keys);

  // Brings both copies up to date, if the disk allows it.
  void Save();

 private:
  using Changes = std::map<std::string, std::optional<std::string>>;

  absl::Status Write(Changes changes) ABSL_EXCLUSIVE_LOCKS_REQUIRED(write_mutex_);
  void Apply(const Changes& changes);
  void SaveCopy() ABSL_EXCLUSIVE_LOCKS_REQUIRED(write_mutex_);

  const Database& database_;
  bool is_damaged_ = false;
  absl::Mutex write_mutex_;  // Not `mutex_`: hits must not wait for the disk.
  Changes unwritten_ ABSL_GUARDED_BY(write_mutex_);  // What RocksDB lacks.
  bool is_copy_stale_ ABSL_GUARDED_BY(write_mutex_) = false;
  mutable absl::Mutex mutex_;
  CatalogEntries entries_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace embank
