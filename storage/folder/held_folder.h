// A folder that is held by a descriptor, so that it stays the same one whatever becomes of its
// path.

#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "base/system/file.h"

namespace embank {

class HeldFolder {
 public:
  static absl::StatusOr<HeldFolder> Open(const fs::path& path);

  // Leads to this very folder, and to nothing once it is removed. It works only in this process.
  fs::path path() const;
  fs::path operator/(const fs::path& name) const { return path() / name; }

  bool IsAt(const fs::path& path) const;

  // Makes `path` work in the processes that this one starts from now on.
  void ShareWithChildren() const;

 private:
  explicit HeldFolder(Fd fd) : fd_(std::move(fd)) {}

  Fd fd_;
};

// Whether `path` leads to the file that `fd` has open.
bool IsSameFile(const Fd& fd, const fs::path& path);

// 0 if there is nothing at `path`.
uint64_t InodeOf(const fs::path& path);

// Whether the file has another name too, such as in a backup.
bool IsHardLinked(const fs::path& path);

// Waits until the files that were added, renamed or removed in `folder` are so on disk.
absl::Status SyncFolder(const fs::path& folder);

// For messages: puts the paths that users know in place of those of held folders.
std::string WithRealPaths(std::string_view text);
absl::Status WithRealPaths(const absl::Status& status);

}  // namespace embank
