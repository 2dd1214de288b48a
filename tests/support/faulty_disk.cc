// Linked into a second `embank`, it puts RocksDB on a disk that a test controls through the folder
// that $FAULTY_DISK names.
//
//   full      While this file exists, writes fail. Its first word tells how: "space" or "quota". A
//             second word spares the files whose names don't end with it.
//   size      If this file exists, the files under the folder `disk` may take only that many bytes.
//   steps     If this file exists, the program is killed once it has renamed or removed that many
//             files, whether through RocksDB or not.
//   journal   Gets a line for each step that decides what a power cut would leave.
//
// With $FAULTY_DISK_HOST, the program takes that for its host's name, and no other process sees its
// locks, as on a network file system that keeps each host's locks to that host.

#include <fcntl.h>
#include <rocksdb/env.h>
#include <rocksdb/file_system.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <memory>
#include <optional>
#include <system_error>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/system/file.h"
#include "storage/folder/held_folder.h"
#include "storage/rocks/guarded_disk.h"

namespace embank {
namespace {

using rocksdb::FileOptions, rocksdb::FSWritableFile, rocksdb::IODebugContext, rocksdb::IOOptions,
    rocksdb::IOStatus;

fs::path Control(const char* name) { return fs::path(GetEnv("FAULTY_DISK").value_or(".")) / name; }

std::optional<std::string> OtherHost() { return GetEnv("FAULTY_DISK_HOST"); }

std::optional<uint64_t> FreeBytes() {
  uint64_t free = 0;
  if (!absl::SimpleAtoi(ReadFile(Control("size"), 100).value_or(""), &free)) return std::nullopt;
  std::error_code error;
  for (fs::recursive_directory_iterator it(Control("disk"), error), end; !error && it != end;
       it.increment(error)) {
    std::error_code is_no_file;
    const uint64_t bytes = it->file_size(is_no_file);
    if (!is_no_file) free -= std::min(free, bytes);
  }
  return free;
}

IOStatus CheckRoom(const std::string& path, size_t bytes) {
  if (FreeBytes().value_or(bytes) < bytes)
    return IOStatus::NoSpace(path, "No space left on device");
  const absl::StatusOr<std::string> words = ReadFile(Control("full"), 100);
  if (!words.ok()) return IOStatus::OK();
  const std::pair<std::string, std::string> fault = absl::StrSplit(*words, ' ');
  if (!path.ends_with(fault.second)) return IOStatus::OK();
  return fault.first == "quota" ? IOStatus::IOError(path, "Disk quota exceeded")
                                : IOStatus::NoSpace(path, "No space left on device");
}

template <typename... Words>
IOStatus Note(const IOStatus& status, const Words&... words) {
  static const absl::StatusOr<Fd> kJournal =
      OpenFile(Control("journal"), O_WRONLY | O_CREAT | O_APPEND);
  if (status.ok())
    WriteAll(kJournal->get(), WithRealPaths(absl::StrCat(words..., "\n"))).IgnoreError();
  return status;
}

class File final : public rocksdb::FSWritableFileOwnerWrapper {
 public:
  File(std::unique_ptr<FSWritableFile> file, std::string path)
      : FSWritableFileOwnerWrapper(std::move(file)), path_(std::move(path)) {}

  IOStatus Append(const rocksdb::Slice& data, const IOOptions& options,
                  IODebugContext* debug) override {
    const IOStatus room = CheckRoom(path_, data.size());
    // A real disk takes what fits.
    const size_t fits = room.ok() ? data.size() : FreeBytes().value_or(data.size() / 2);
    const rocksdb::Slice taken(data.data(), std::min(fits, data.size()));
    const IOStatus status = target()->Append(taken, options, debug);
    size_ += taken.size();
    return room.ok() ? status : room;
  }

  IOStatus Append(const rocksdb::Slice& data, const IOOptions& options,
                  const rocksdb::DataVerificationInfo& /*info*/, IODebugContext* debug) override {
    return Append(data, options, debug);
  }

  IOStatus Sync(const IOOptions& options, IODebugContext* debug) override {
    const uint64_t size = size_;
    return Note(target()->Sync(options, debug), "sync\t", path_, "\t", size);
  }

  IOStatus Fsync(const IOOptions& options, IODebugContext* debug) override {
    return Sync(options, debug);
  }

 private:
  const std::string path_;
  std::atomic<uint64_t> size_ = 0;
};

class Folder final : public rocksdb::FSDirectoryWrapper {
 public:
  using FSDirectoryWrapper::FSDirectoryWrapper;

  IOStatus Fsync(const IOOptions& options, IODebugContext* debug) override {
    return Note(FSDirectoryWrapper::Fsync(options, debug), "sync folder");
  }

  IOStatus FsyncWithDirOptions(const IOOptions& options, IODebugContext* debug,
                               const rocksdb::DirFsyncOptions& /*why*/) override {
    return Fsync(options, debug);
  }
};

class FaultyDisk final : public rocksdb::FileSystemWrapper {
 public:
  FaultyDisk() : FileSystemWrapper(rocksdb::FileSystem::Default()) {}

  const char* Name() const override { return "FaultyDisk"; }

  IOStatus NewWritableFile(const std::string& path, const FileOptions& options,
                           std::unique_ptr<FSWritableFile>* file, IODebugContext* debug) override {
    const IOStatus status = target()->NewWritableFile(path, options, file, debug);
    if (status.ok()) *file = std::make_unique<File>(std::move(*file), path);
    return Note(status, "create\t", path);
  }

  IOStatus NewDirectory(const std::string& path, const IOOptions& options,
                        std::unique_ptr<rocksdb::FSDirectory>* folder,
                        IODebugContext* debug) override {
    const IOStatus status = target()->NewDirectory(path, options, folder, debug);
    if (status.ok()) *folder = std::make_unique<Folder>(std::move(*folder));
    return status;
  }

  IOStatus LockFile(const std::string& path, const IOOptions& options, rocksdb::FileLock** lock,
                    IODebugContext* debug) override {
    if (!OtherHost()) return target()->LockFile(path, options, lock, debug);
    OpenFile(path, O_RDWR | O_CREAT).IgnoreError();
    return target()->LockFile(Control("lock"), options, lock, debug);
  }

  IOStatus GetFreeSpace(const std::string& path, const IOOptions& options, uint64_t* free,
                        IODebugContext* debug) override {
    const IOStatus status = target()->GetFreeSpace(path, options, free, debug);
    *free = FreeBytes().value_or(*free);
    return status;
  }

  IOStatus RenameFile(const std::string& from, const std::string& to, const IOOptions& options,
                      IODebugContext* debug) override {
    return Note(target()->RenameFile(from, to, options, debug), "rename\t", from, "\t", to);
  }
};

void TakeStep() {
  static std::atomic<int> taken = 0;
  int steps = 0;
  if (absl::SimpleAtoi(ReadFile(Control("steps"), 100).value_or(""), &steps) && taken++ >= steps)
    raise(SIGKILL);
}

// Before main.
[[gnu::constructor]] void Install() { Disk() = std::make_shared<FaultyDisk>(); }

}  // namespace
}  // namespace embank

// These take the place of the C library's.
extern "C" {

int rename(const char* from, const char* to) noexcept {
  embank::TakeStep();
  return renameat(AT_FDCWD, from, AT_FDCWD, to);
}

int unlink(const char* path) noexcept {
  if (access(path, F_OK) == 0) embank::TakeStep();
  return unlinkat(AT_FDCWD, path, 0);
}

int flock(int fd, int operation) noexcept {
  return embank::OtherHost() ? 0 : static_cast<int>(syscall(SYS_flock, fd, operation));
}

int gethostname(char* name, size_t size) noexcept {
  utsname system{};
  uname(&system);
  snprintf(name, size, "%s", embank::OtherHost().value_or(system.nodename).c_str());
  return 0;
}

int remove(const char* path) noexcept {
  return embank::IsDirectory(path) ? rmdir(path) : unlink(path);
}
}
