// Files and descriptors, with errors that name the path and the cause.

#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace embank {

namespace fs = std::filesystem;

// Owns a file descriptor.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Fd& operator=(Fd&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Fd();

  int get() const { return fd_; }
  bool valid() const { return fd_ >= 0; }
  int Release() { return std::exchange(fd_, -1); }

 private:
  int fd_ = -1;
};

// "`what`: " and the text of errno.
absl::Status ErrnoError(std::string_view what);

// The busy refusal of what needs a descriptor while none is free.
absl::Status OutOfDescriptors();

// Adds O_CLOEXEC to `flags`.
absl::StatusOr<Fd> OpenFile(const fs::path& path, int flags, mode_t mode = 0666);

// Returns how many bytes it read: 0 only at the end.
absl::StatusOr<size_t> ReadSome(int fd, std::span<char> buffer);
absl::Status ReadAt(int fd, uint64_t offset, std::span<char> buffer);
absl::Status WriteAll(int fd, std::string_view bytes);

// Refuses a file that is larger than `max_bytes`.
absl::StatusOr<std::string> ReadFile(const fs::path& path, size_t max_bytes);

// False on any error.
bool IsFile(const fs::path& path);
bool IsDirectory(const fs::path& path);

absl::Status CreateDirectories(const fs::path& path);

// An absolute form of `path` without "." parts or a last slash. Links are not followed.
fs::path AbsolutePath(const fs::path& path);

// A file that appears under its name whole, at Commit, or not at all.
class PendingFile {
 public:
  static absl::StatusOr<PendingFile> Create(const fs::path& path);

  PendingFile(PendingFile&&) = default;
  PendingFile& operator=(PendingFile&&) = delete;
  ~PendingFile();

  absl::Status Append(std::string_view bytes);
  absl::Status AppendContentsOf(const PendingFile& other);
  absl::Status OverwriteStart(std::string_view bytes);
  absl::Status ReadBack(uint64_t offset, std::span<char> buffer) const;
  // Waits for the disk now, so that Commit need not.
  absl::Status Sync();
  absl::Status Commit() { return CommitAs(path_); }
  // Under another name in the same folder.
  absl::Status CommitAs(const fs::path& path);

 private:
  PendingFile(fs::path path, fs::path temporary, Fd fd)
      : path_(std::move(path)), temporary_(std::move(temporary)), fd_(std::move(fd)) {}

  fs::path path_;
  fs::path temporary_;
  Fd fd_;  // Invalid once committed.
};

absl::Status ReplaceFile(const fs::path& path, std::string_view contents);

// A new, private folder that is removed, with all in it, when this goes.
class TemporaryFolder {
 public:
  // Its path is `prefix`, a dash and random letters. A relative one is within $TMPDIR or /tmp.
  static absl::StatusOr<TemporaryFolder> Create(const fs::path& prefix);

  TemporaryFolder(TemporaryFolder&& other) noexcept : path_(std::exchange(other.path_, {})) {}
  TemporaryFolder& operator=(TemporaryFolder&&) = delete;
  ~TemporaryFolder();

  const fs::path& path() const { return path_; }

 private:
  explicit TemporaryFolder(fs::path path) : path_(std::move(path)) {}

  fs::path path_;
};

// An empty variable counts as unset.
std::optional<std::string> GetEnv(const char* name);

// $XDG_CACHE_HOME, or ~/.cache.
fs::path UserCacheDirectory();

}  // namespace embank
