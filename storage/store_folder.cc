#include "storage/store_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <cerrno>
#include <map>
#include <system_error>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "base/log.h"
#include "base/status.h"

namespace embank {
namespace {

constexpr int kFormatVersion = 1;
constexpr std::string_view kFormatPrefix = "embank store format ";
constexpr std::string_view kFormatFile = "FORMAT";
constexpr std::string_view kLockFile = "embank.lock";
constexpr std::string_view kBackupMark = "backup\n";

// The lock file is the first that a store gets, so a folder with other files and no lock file is
// somebody else's.
absl::Status CheckIsStoreOrEmpty(const fs::path& path) {
  std::error_code error;
  bool has_files = false;
  for (fs::directory_iterator it(path, error); !error && it != fs::directory_iterator();
       it.increment(error)) {
    has_files |= it->path().filename() != "lost+found";
  }
  if (error) return absl::ErrnoToStatus(error.value(), absl::StrCat("cannot read ", path.string()));
  if (IsFile(path / kFormatFile)) return StoreFolder::Check(path);
  if (!has_files || IsFile(path / kLockFile)) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      path.string(), " is not an embank store, and is not empty. Name a new or empty folder."));
}

absl::Status WriteFormat(const fs::path& path) {
  chmod(path.c_str(), S_IRWXU);
  return ReplaceFile(path / kFormatFile, absl::StrCat(kFormatPrefix, kFormatVersion, "\n"));
}

absl::Status InUse(const fs::path& path) {
  const std::optional<StoreOwner> owner = StoreOwner::Read(path);
  return absl::AbortedError(absl::StrCat("the store ", path.string(), " is in use by ",
                                         owner ? owner->Describe() : "another process", "."));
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
             "), where writing is slow and locks may not hold. Keep --store on a local disk, and "
             "share an `embank backup` of it through --base.");
}

}  // namespace

absl::Status StoreFolder::Check(const fs::path& path) {
  const absl::StatusOr<std::string> contents = ReadFile(path / kFormatFile, 1 << 16);
  if (absl::IsNotFound(contents.status()) || IsFile(path))
    return absl::NotFoundError(absl::StrCat("there is no store at ", path.string(), "."));
  EMBANK_RETURN_IF_ERROR(contents.status());
  std::string_view text = *contents;
  int version = 0;
  if (!absl::ConsumePrefix(&text, kFormatPrefix) || !absl::SimpleAtoi(text, &version)) {
    return absl::FailedPreconditionError(absl::StrCat(
        path.string(), " is not an embank store: its ", kFormatFile, " file is not embank's."));
  }
  if (version == kFormatVersion) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      path.string(), " is a store of format ", version,
      ", and embank " EMBANK_VERSION " reads format ", kFormatVersion, ". Upgrade embank."));
}

absl::StatusOr<StoreFolder> StoreFolder::Lock(const fs::path& path) {
  const fs::path absolute = AbsolutePath(path);
  EMBANK_RETURN_IF_ERROR(CreateDirectories(absolute));
  EMBANK_RETURN_IF_ERROR(CheckIsStoreOrEmpty(absolute));
  EMBANK_ASSIGN_OR_RETURN(Fd lock, OpenFile(absolute / kLockFile, O_RDWR | O_CREAT, 0600));
  if (flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) return ErrnoError(absl::StrCat("cannot lock ", path.string()));
    if (flock(lock.get(), LOCK_SH | LOCK_NB) != 0) return InUse(path);
    // Either readers have it, or its writer has left this very moment.
    if (flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
      return absl::PermissionDeniedError(absl::StrCat(
          "the store ", path.string(),
          " can't be changed while it is being read as a --base, or is being merged."));
    }
  }
  if (Announcement::IsAliveElsewhere(absolute)) return InUse(path);
  Announcement::Remove(absolute);
  if (ftruncate(lock.get(), 0) != 0) return ErrnoError(absl::StrCat("cannot lock ", path.string()));
  EMBANK_RETURN_IF_ERROR(IsFile(absolute / kFormatFile) ? Check(absolute) : WriteFormat(absolute));
  WarnOfNetworkFileSystem(absolute);
  return StoreFolder(absolute, std::move(lock), /*is_read_only=*/false);
}

absl::StatusOr<StoreFolder> StoreFolder::LockForReading(const fs::path& path) {
  EMBANK_RETURN_IF_ERROR(Check(path));
  // A copy may lack the file, and a file system may have no locks.
  Fd lock(open((path / kLockFile).c_str(), O_RDONLY | O_CLOEXEC));
  if (lock.valid() && flock(lock.get(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    return InUse(path);
  if (Announcement::IsAliveElsewhere(path)) return InUse(path);
  return StoreFolder(AbsolutePath(path), std::move(lock), /*is_read_only=*/true);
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
  EMBANK_RETURN_IF_ERROR(fill(pending.path() / "db"));
  EMBANK_RETURN_IF_ERROR(ReplaceFile(pending.path() / kLockFile, kBackupMark));
  EMBANK_RETURN_IF_ERROR(WriteFormat(pending.path()));
  if (rename(pending.path().c_str(), path.c_str()) != 0)
    return ErrnoError(absl::StrCat("cannot make ", path.string()));
  if (const absl::StatusOr<Fd> parent = OpenFile(path.parent_path(), O_RDONLY); parent.ok())
    fsync(parent->get());
  return absl::OkStatus();
}

absl::Status StoreFolder::Announce(const std::string& address) {
  EMBANK_ASSIGN_OR_RETURN(announcement_, Announcement::Make(path_, address));
  return absl::OkStatus();
}

}  // namespace embank
