#include "storage/folder/store_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <cerrno>
#include <map>
#include <system_error>

#include "base/status.h"
#include "base/system/log.h"
#include "storage/folder/store_format.h"
#include "storage/rocks/files/manifest.h"

namespace embank {
namespace {

constexpr std::string_view kBackupMark = "backup\n";

absl::Status InUseBy(const fs::path& path, std::string_view owner) {
  return absl::AbortedError(
      absl::StrCat("the store ", path.string(), " is in use by ", owner, "."));
}

absl::Status InUse(const fs::path& path) {
  const std::optional<StoreOwner> owner = StoreOwner::Read(path);
  return InUseBy(path, owner ? owner->Describe() : "another process");
}

void WarnOfNetworkFileSystem(const fs::path& path) {
  const std::map<uint32_t, std::string_view> names = {
      {0x6969, "NFS"},      {0xFF534D42, "SMB"},  {0xFE534D42, "SMB"},    {0x0BD00BD0, "Lustre"},
      {0x47504653, "GPFS"}, {0x00C36400, "Ceph"}, {0x19830326, "BeeGFS"}, {0x5346414F, "AFS"},
      {0x01021997, "9P"},   {0x65735546, "FUSE"}};
  struct statfs found{};
  if (statfs(path.c_str(), &found) != 0 || !names.contains(found.f_type)) return;
  LogWarning("the store ", path.string(), " is on what may be a network file system (",
             names.at(found.f_type),
             "), where writing is slow. It is faster to keep --store on a local disk, and to share "
             "an `embank backup` of it through --base.");
}

// Fails unless `path` holds a store, or may be made into one.
absl::Status CheckIsStoreOrEmpty(const fs::path& path) {
  // In this order, because another process may be making the store.
  const absl::Status empty = CheckIsEmpty(path);
  const absl::Status format = CheckFormat(path);
  return absl::IsNotFound(format) ? empty : format;
}

}  // namespace

absl::Status StoreIsGone(const fs::path& path) {
  return absl::FailedPreconditionError(
      absl::StrCat("the store ", path.string(),
                   " has been removed, moved or replaced since it was opened, or another host has "
                   "taken it over, "
                   "so nothing more can be stored. Start the daemon again."));
}

absl::Status StoreFolder::Check(const fs::path& path) { return CheckFormat(path); }

absl::StatusOr<StoreFolder> StoreFolder::Lock(const fs::path& path) {
  const fs::path absolute = AbsolutePath(path);
  EMBANK_RETURN_IF_ERROR(CreateDirectories(absolute));
  EMBANK_RETURN_IF_ERROR(CheckIsStoreOrEmpty(absolute));
  if (IsFile(absolute / kFormatFile) && !IsFile(absolute / kLockFile)) {
    // A store that is refused does not even get a lock file.
    const absl::Status status = LockForReading(path).status();
    if (!IsFile(absolute / kLockFile)) EMBANK_RETURN_IF_ERROR(status);
  }
  EMBANK_ASSIGN_OR_RETURN(StoreFolder folder, HoldAndLock(path, /*is_read_only=*/false));
  EMBANK_RETURN_IF_ERROR(WithRealPaths(CheckIsStoreOrEmpty(folder.held())));
  if (!IsFile(folder.held() / kFormatFile))
    EMBANK_RETURN_IF_ERROR(WithRealPaths(folder.MakeStore()));
  EMBANK_RETURN_IF_ERROR(folder.InspectOrRefuse());
  WarnOfNetworkFileSystem(absolute);
  return folder;
}

absl::StatusOr<StoreFolder> StoreFolder::LockForReading(const fs::path& path) {
  EMBANK_RETURN_IF_ERROR(CheckFormat(path));
  EMBANK_ASSIGN_OR_RETURN(StoreFolder folder, HoldAndLock(path, /*is_read_only=*/true));
  EMBANK_RETURN_IF_ERROR(folder.InspectOrRefuse());
  return folder;
}

absl::StatusOr<StoreFolder> StoreFolder::LockForRepair(const fs::path& path, bool is_read_only) {
  if (const absl::Status format = CheckFormat(path); !absl::IsDataLoss(format))
    EMBANK_RETURN_IF_ERROR(format);
  return HoldAndLock(path, is_read_only);
}

absl::StatusOr<StoreFolder> StoreFolder::HoldAndLock(const fs::path& path, bool is_read_only) {
  EMBANK_ASSIGN_OR_RETURN(HeldFolder held, HeldFolder::Open(path));
  StoreFolder folder(AbsolutePath(path), std::move(held), is_read_only);
  EMBANK_RETURN_IF_ERROR(WithRealPaths(folder.TakeLock()));
  EMBANK_RETURN_IF_ERROR(WithRealPaths(folder.ExcludeOtherHosts()));
  return folder;
}

absl::Status StoreFolder::ExcludeOtherHosts() {
  if (is_read_only_) {
    const std::optional<std::string> writer = FindWriterElsewhere(held());
    return writer ? InUseBy(path_, *writer) : absl::OkStatus();
  }
  absl::StatusOr<Claim> claim = Claim::Make(held());
  if (absl::IsAborted(claim.status())) return InUseBy(path_, claim.status().message());
  EMBANK_ASSIGN_OR_RETURN(claim_, std::move(claim));
  // Without this file, the other's GuardedDisk lets it make, rename and delete nothing more.
  if (claim_.has_ousted_another) unlink((folder_ / kDatabaseFolder / "LOCK").c_str());
  return absl::OkStatus();
}

absl::Status StoreFolder::TakeLock() {
  if (is_read_only_) {
    // A copy may lack the file, and a file system may have no locks.
    lock_ = Fd(open((folder_ / kLockFile).c_str(), O_RDONLY | O_CLOEXEC));
    const bool is_taken =
        lock_.valid() && flock(lock_.get(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    return is_taken ? InUse(path_) : absl::OkStatus();
  }
  EMBANK_ASSIGN_OR_RETURN(lock_, OpenFile(folder_ / kLockFile, O_RDWR | O_CREAT, 0600));
  if (flock(lock_.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) return ErrnoError(absl::StrCat("cannot lock ", path_.string()));
    if (flock(lock_.get(), LOCK_SH | LOCK_NB) != 0) return InUse(path_);
    // Either readers have it, or its writer has left this very moment.
    if (flock(lock_.get(), LOCK_EX | LOCK_NB) != 0) {
      return absl::PermissionDeniedError(absl::StrCat(
          "the store ", path_.string(),
          " can't be changed while it is being read as a --base, or is being merged."));
    }
  }
  // Its holder may have just put a new lock file in its place.
  return HoldsItsFiles() ? absl::OkStatus() : InUse(path_);
}

absl::Status StoreFolder::MakeStore() const {
  const fs::path database = folder_ / kDatabaseFolder;
  EMBANK_RETURN_IF_ERROR(CreateDirectories(database));
  EMBANK_RETURN_IF_ERROR(InstallManifest(database, {}));
  return WriteFormat(held());
}

absl::Status StoreFolder::Inspect() {
  absl::StatusOr<HeldFolder> database = HeldFolder::Open(folder_ / kDatabaseFolder);
  if (absl::IsNotFound(database.status())) return absl::DataLossError("its folder db is missing");
  EMBANK_RETURN_IF_ERROR(WithRealPaths(database.status()));
  database_ = *std::move(database);
  absl::StatusOr<Inspection> found = InspectDatabase(database_->path(), HasOwnerFile(held()));
  EMBANK_RETURN_IF_ERROR(WithRealPaths(found.status()));
  inspection_ = *std::move(found);
  return absl::OkStatus();
}

absl::Status StoreFolder::InspectOrRefuse() {
  const absl::Status status = Inspect();
  return absl::IsDataLoss(status) ? NeedsRepair(path_, status.message()) : status;
}

absl::StatusOr<StoreFolder> StoreFolder::InspectForReading() const {
  EMBANK_ASSIGN_OR_RETURN(HeldFolder again, HeldFolder::Open(held()));
  StoreFolder reader(path_, std::move(again), /*is_read_only=*/true);
  EMBANK_RETURN_IF_ERROR(reader.Inspect());
  return reader;
}

absl::Status StoreFolder::TakeOver() {
  ClearEarlierOwners(held(), claim_);
  std::error_code ignored;
  fs::remove_all(database() / kRepairFolder, ignored);
  const fs::path lock = folder_ / kLockFile;
  const auto failure = [this] { return ErrnoError(absl::StrCat("cannot lock ", path_.string())); };
  if (!IsHardLinked(lock)) return ftruncate(lock_.get(), 0) == 0 ? absl::OkStatus() : failure();
  // A copy of the store has this file too. It keeps it, with its mark, and is not locked.
  const fs::path next = lock.string() + ".new";
  EMBANK_ASSIGN_OR_RETURN(Fd own, OpenFile(next, O_RDWR | O_CREAT, 0600));
  if (flock(own.get(), LOCK_EX | LOCK_NB) != 0 || rename(next.c_str(), lock.c_str()) != 0)
    return failure();
  lock_ = std::move(own);
  return absl::OkStatus();
}

bool StoreFolder::IsUntouchedBackup(const fs::path& path) {
  return ReadFile(path / kLockFile, kBackupMark.size()).value_or("") == kBackupMark;
}

absl::Status StoreFolder::Create(const fs::path& path,
                                 absl::FunctionRef<absl::Status(const fs::path&)> fill) {
  std::error_code error;
  if (fs::exists(path, error) && !(IsDirectory(path) && fs::is_empty(path, error))) {
    return absl::AlreadyExistsError(
        absl::StrCat(path.string(), " exists already. Name a new or empty folder."));
  }
  EMBANK_RETURN_IF_ERROR(CreateDirectories(path.parent_path()));
  EMBANK_ASSIGN_OR_RETURN(const TemporaryFolder pending,
                          TemporaryFolder::Create(path.string() + ".incomplete"));
  EMBANK_RETURN_IF_ERROR(fill(pending.path()));
  EMBANK_RETURN_IF_ERROR(ReplaceFile(pending.path() / kLockFile, kBackupMark));
  EMBANK_RETURN_IF_ERROR(WriteFormat(pending.path()));
  if (rename(pending.path().c_str(), path.c_str()) != 0)
    return ErrnoError(absl::StrCat("cannot make ", path.string()));
  SyncFolder(path.parent_path()).IgnoreError();
  return absl::OkStatus();
}

absl::Status StoreFolder::Announce(const std::string& address) {
  EMBANK_RETURN_IF_ERROR(CheckInPlace());
  absl::StatusOr<std::unique_ptr<Heartbeat>> made = AnnounceOwner(path_, held(), address);
  EMBANK_RETURN_IF_ERROR(WithRealPaths(made.status()));
  announcement_ = *std::move(made);
  return absl::OkStatus();
}

absl::Status StoreFolder::CheckInPlace() const {
  const bool is_in_place = claim_.Holds() && IsSameFile(lock_, path_ / kLockFile) &&
                           database_->IsAt(path_ / kDatabaseFolder);
  return is_in_place ? absl::OkStatus() : StoreIsGone(path_);
}

bool StoreFolder::HoldsItsFiles() const {
  return claim_.Holds() && IsSameFile(lock_, folder_ / kLockFile);
}

}  // namespace embank
