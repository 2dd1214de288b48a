#pragma once

#include <rocksdb/file_system.h>

#include <map>
#include <memory>
#include <string>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"
#include "base/system/file.h"

namespace embank {

// What every database in this process reads and writes through. Tests put a failing one in its
// place before they open any.
std::shared_ptr<rocksdb::FileSystem>& Disk();

// Stands between one RocksDB and the disk, and keeps it from harming what is not its own. It never
// writes through a hard link, and changes nothing in a folder that has been emptied and used again.
// Thread-safe.
class GuardedDisk final : public rocksdb::FileSystemWrapper {
 public:
  GuardedDisk() : FileSystemWrapper(Disk()) {}

  // False once RocksDB's lock file has been removed: the files beside it may be another database's.
  bool HoldsItsFolder() const;

  // Puts off RocksDB's deleting of a file until Release.
  void Protect(const fs::path& path);
  void Release(const fs::path& path);

  const char* Name() const override { return "GuardedDisk"; }

  rocksdb::IOStatus LockFile(const std::string& path, const rocksdb::IOOptions& options,
                             rocksdb::FileLock** lock, rocksdb::IODebugContext* debug) override;
  rocksdb::IOStatus NewWritableFile(const std::string& path, const rocksdb::FileOptions& options,
                                    std::unique_ptr<rocksdb::FSWritableFile>* file,
                                    rocksdb::IODebugContext* debug) override;
  rocksdb::IOStatus ReopenWritableFile(const std::string& path, const rocksdb::FileOptions& options,
                                       std::unique_ptr<rocksdb::FSWritableFile>* file,
                                       rocksdb::IODebugContext* debug) override;
  rocksdb::IOStatus RenameFile(const std::string& from, const std::string& to,
                               const rocksdb::IOOptions& options,
                               rocksdb::IODebugContext* debug) override;
  rocksdb::IOStatus DeleteFile(const std::string& path, const rocksdb::IOOptions& options,
                               rocksdb::IODebugContext* debug) override;

 private:
  mutable absl::Mutex mutex_;
  fs::path lock_path_ ABSL_GUARDED_BY(mutex_);
  Fd lock_ ABSL_GUARDED_BY(mutex_);
  // Whether RocksDB has tried to delete each.
  std::map<fs::path, bool> protected_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace embank
