// RocksDB can't tell a manifest that was cut short from one that a crash interrupted. This file
// beside it can: it says how far the manifest had come, and whether the database was closed.

#pragma once

#include <rocksdb/listener.h>

#include <optional>
#include <string_view>

#include "absl/base/thread_annotations.h"
#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"
#include "base/system/file.h"
#include "storage/rocks/files/names.h"

namespace embank {

struct DatabaseState {
  ManifestPosition manifest;  // At least this much is on disk.
  bool is_open = false;
};

// Keeps the file up to date for a database that is open to write. Thread-safe.
class StateFile final : public rocksdb::EventListener {
 public:
  static constexpr std::string_view kName = "embank.state";

  // Nothing if it is damaged or missing, as it is from a store of an earlier version.
  static std::optional<DatabaseState> Read(const fs::path& folder);
  static absl::Status Replace(const fs::path& folder, const DatabaseState& state);

  // Call it before RocksDB writes anything.
  absl::Status MarkOpen(const fs::path& folder);
  // These two write in place, so they need no room. If they fail, what the file says stays true.
  void NoteManifestOf(rocksdb::DB& rocks);
  void MarkClosed();

  void OnFlushCompleted(rocksdb::DB* rocks, const rocksdb::FlushJobInfo& /*job*/) override {
    NoteManifestOf(*rocks);
  }
  void OnCompactionCompleted(rocksdb::DB* rocks,
                             const rocksdb::CompactionJobInfo& /*job*/) override {
    NoteManifestOf(*rocks);
  }

 private:
  absl::Mutex mutex_;
  Fd file_ ABSL_GUARDED_BY(mutex_);
  DatabaseState state_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace embank
