// A store's folder, and its lock.

#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "base/system/file.h"
#include "storage/folder/held_folder.h"
#include "storage/folder/store_owner.h"
#include "storage/rocks/files/inspection.h"

namespace embank {

// Within the database's folder: where a repair builds its new tables.
inline constexpr std::string_view kRepairFolder = "repairing";

// Holds a store's folder and its lock for as long as it lives. It goes on holding that folder, and
// no other, whatever becomes of the path. Taking the lock changes nothing in a store that
// exists, except for the files that tell who has it.
class StoreFolder {
 public:
  // Makes a store of a missing or empty folder. ABORTED if another process holds the lock,
  // PERMISSION_DENIED if the store can only be read, and DATA_LOSS if it needs a repair.
  static absl::StatusOr<StoreFolder> Lock(const fs::path& path);

  // Any number of readers may share a store, and they write nothing to it. ABORTED while a writer
  // has it.
  static absl::StatusOr<StoreFolder> LockForReading(const fs::path& path);

  // Takes a store in any state. Inspect must succeed before a Database gets it.
  static absl::StatusOr<StoreFolder> LockForRepair(const fs::path& path, bool is_read_only);

  // Fails unless `path` holds a store of a format that this version can open.
  static absl::Status Check(const fs::path& path);

  // Whether Create made it, and nothing has opened it to write since. Other hosts may be reading
  // it, and their locks may not show here.
  static bool IsUntouchedBackup(const fs::path& path);

  // Makes a new store appear whole or not at all. `fill` gets its folder, and makes the database.
  static absl::Status Create(const fs::path& path,
                             absl::FunctionRef<absl::Status(const fs::path& folder)> fill);

  // DATA_LOSS, with the cause alone, if the database's files don't add up.
  absl::Status Inspect();
  const Inspection& inspection() const { return inspection_; }

  // The same folder, read-only, under this one's lock. Fails as Inspect does.
  absl::StatusOr<StoreFolder> InspectForReading() const;

  // Clears what the last holder has left. For a writer, once the database is marked as open.
  absl::Status TakeOver();

  // Tells other processes where this one listens.
  absl::Status Announce(const std::string& address);

  // Fails while the path does not lead to this store: it has been removed, moved or replaced.
  absl::Status CheckInPlace() const;
  // False once the folder has been emptied, after which another store may be made in it, or once
  // another host has taken it over.
  bool HoldsItsFiles() const;

  // For messages. Files are reached through the next two.
  const fs::path& path() const { return path_; }
  fs::path held() const { return folder_.path(); }
  fs::path database() const { return database_->path(); }
  bool is_read_only() const { return is_read_only_; }

 private:
  StoreFolder(fs::path path, HeldFolder folder, bool is_read_only)
      : path_(std::move(path)), folder_(std::move(folder)), is_read_only_(is_read_only) {}

  static absl::StatusOr<StoreFolder> HoldAndLock(const fs::path& path, bool is_read_only);
  absl::Status TakeLock();
  absl::Status ExcludeOtherHosts();
  absl::Status MakeStore() const;
  absl::Status InspectOrRefuse();

  fs::path path_;
  HeldFolder folder_;
  bool is_read_only_;
  Fd lock_;
  Claim claim_;
  std::optional<HeldFolder> database_;
  Inspection inspection_;
  std::unique_ptr<Heartbeat> announcement_;
};

// The refusal of a write by a process whose store is no longer at `path`.
absl::Status StoreIsGone(const fs::path& path);

}  // namespace embank
