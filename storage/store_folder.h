// A store's folder: its format marker and its lock.

#pragma once

#include <memory>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "base/file.h"
#include "storage/store_owner.h"

namespace embank {

// Holds the lock of a store's folder for as long as it lives.
class StoreFolder {
 public:
  // Makes a store of a missing or empty folder. ABORTED if another process holds the lock, and
  // PERMISSION_DENIED if the store can only be read.
  static absl::StatusOr<StoreFolder> Lock(const fs::path& path);

  // Any number of readers may share a store, and they write nothing to it. ABORTED while a writer
  // has it.
  static absl::StatusOr<StoreFolder> LockForReading(const fs::path& path);

  // Fails unless `path` holds a store that this version can open.
  static absl::Status Check(const fs::path& path);

  // Whether Create made it, and nothing has opened it to write since. Other hosts may be reading
  // it, and their locks may not show here.
  static bool IsUntouchedBackup(const fs::path& path);

  // Makes a new store appear whole or not at all. `fill` makes the folder of its database.
  static absl::Status Create(const fs::path& path,
                             absl::FunctionRef<absl::Status(const fs::path& database)> fill);

  // Tells other processes where this one listens.
  absl::Status Announce(const std::string& address);

  const fs::path& path() const { return path_; }
  fs::path database() const { return path_ / "db"; }
  bool is_read_only() const { return is_read_only_; }

 private:
  StoreFolder(fs::path path, Fd lock, bool is_read_only)
      : path_(std::move(path)), lock_(std::move(lock)), is_read_only_(is_read_only) {}

  fs::path path_;
  Fd lock_;
  bool is_read_only_;
  std::unique_ptr<Announcement> announcement_;
};

}  // namespace embank
