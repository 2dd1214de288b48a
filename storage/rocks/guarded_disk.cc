#include "storage/rocks/guarded_disk.h"

#include <fcntl.h>
#include <unistd.h>

#include "storage/folder/held_folder.h"

namespace embank {
namespace {

using rocksdb::FileOptions, rocksdb::FSWritableFile, rocksdb::IODebugContext, rocksdb::IOOptions,
    rocksdb::IOStatus;

IOStatus NotOurs(const std::string& path) {
  return IOStatus::IOError(path, "the store's files have been removed");
}

}  // namespace

std::shared_ptr<rocksdb::FileSystem>& Disk() {
  // It is never freed, since RocksDB's threads outlive main.
  static auto* disk = new std::shared_ptr(rocksdb::FileSystem::Default());
  return *disk;
}

bool GuardedDisk::HoldsItsFolder() const {
  const absl::ReaderMutexLock lock(mutex_);
  return !lock_.valid() || IsSameFile(lock_, lock_path_);
}

void GuardedDisk::Protect(const fs::path& path) {
  const absl::MutexLock lock(mutex_);
  protected_.emplace(path, false);
}

void GuardedDisk::Release(const fs::path& path) {
  absl::ReleasableMutexLock lock(mutex_);
  const auto released = protected_.extract(path);
  lock.Release();
  if (released && released.mapped()) DeleteFile(path, {}, nullptr).PermitUncheckedError();
}

IOStatus GuardedDisk::LockFile(const std::string& path, const IOOptions& options,
                               rocksdb::FileLock** lock, IODebugContext* debug) {
  // A copy of the store would otherwise be locked with it.
  if (IsHardLinked(path)) unlink(path.c_str());
  const IOStatus status = target()->LockFile(path, options, lock, debug);
  const absl::MutexLock guard(mutex_);
  lock_path_ = path;
  // Closing any other kind of descriptor would end RocksDB's lock.
  lock_ = Fd(open(path.c_str(), O_PATH | O_CLOEXEC));
  return status;
}

IOStatus GuardedDisk::NewWritableFile(const std::string& path, const FileOptions& options,
                                      std::unique_ptr<FSWritableFile>* file,
                                      IODebugContext* debug) {
  if (!HoldsItsFolder()) return NotOurs(path);
  unlink(path.c_str());  // RocksDB would empty a file that is there, under all of its names.
  return target()->NewWritableFile(path, options, file, debug);
}

IOStatus GuardedDisk::ReopenWritableFile(const std::string& path, const FileOptions& options,
                                         std::unique_ptr<FSWritableFile>* file,
                                         IODebugContext* debug) {
  if (!HoldsItsFolder()) return NotOurs(path);
  if (IsHardLinked(path)) return IOStatus::NotSupported(path, "it is shared with a copy");
  return target()->ReopenWritableFile(path, options, file, debug);
}

IOStatus GuardedDisk::RenameFile(const std::string& from, const std::string& to,
                                 const IOOptions& options, IODebugContext* debug) {
  return HoldsItsFolder() ? target()->RenameFile(from, to, options, debug) : NotOurs(to);
}

IOStatus GuardedDisk::DeleteFile(const std::string& path, const IOOptions& options,
                                 IODebugContext* debug) {
  if (!HoldsItsFolder()) return NotOurs(path);
  {
    const absl::MutexLock lock(mutex_);
    if (const auto found = protected_.find(path); found != protected_.end()) {
      found->second = true;
      return IOStatus::OK();
    }
  }
  return target()->DeleteFile(path, options, debug);
}

}  // namespace embank
