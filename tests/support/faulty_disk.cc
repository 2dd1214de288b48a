// Linked into a second `embank`, it puts RocksDB on a disk that a test controls through the folder
// that $FAULTY_DISK names.
//
//   full      While this file exists, writes fail. Its first word tells how: "space" or "quota". A
//             second word spares the files whose names don't end with it.
//   journal   Gets a line for each step that decides what a power cut would leave.

#include <fcntl.h>
#include <rocksdb/env.h>
#include <rocksdb/file_system.h>

#include <atomic>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/file.h"
#include "storage/rocksdb_options.h"

namespace embank {
namespace {

using rocksdb::FileOptions, rocksdb::FSWritableFile, rocksdb::IODebugContext, rocksdb::IOOptions,
    rocksdb::IOStatus;

fs::path Control(const char* name) { return fs::path(GetEnv("FAULTY_DISK").value_or(".")) / name; }

IOStatus CheckRoom(const std::string& path) {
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
  if (status.ok()) WriteAll(kJournal->get(), absl::StrCat(words..., "\n")).IgnoreError();
  return status;
}

class File final : public rocksdb::FSWritableFileOwnerWrapper {
 public:
  File(std::unique_ptr<FSWritableFile> file, std::string path)
      : FSWritableFileOwnerWrapper(std::move(file)), path_(std::move(path)) {}

  IOStatus Append(const rocksdb::Slice& data, const IOOptions& options,
                  IODebugContext* debug) override {
    const IOStatus room = CheckRoom(path_);
    // A real disk takes what fits.
    const rocksdb::Slice taken(data.data(), room.ok() ? data.size() : data.size() / 2);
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

  IOStatus RenameFile(const std::string& from, const std::string& to, const IOOptions& options,
                      IODebugContext* debug) override {
    return Note(target()->RenameFile(from, to, options, debug), "rename\t", from, "\t", to);
  }
};

// Before main. It is never freed, since RocksDB's threads outlive main.
[[gnu::constructor]] void Install() {
  Disk() = rocksdb::NewCompositeEnv(std::make_shared<FaultyDisk>()).release();
}

}  // namespace
}  // namespace embank
