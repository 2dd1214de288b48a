#include "storage/folder/held_folder.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "base/status.h"

namespace embank {
namespace {

constexpr std::string_view kDescriptors = "/proc/self/fd/";

}  // namespace

absl::StatusOr<HeldFolder> HeldFolder::Open(const fs::path& path) {
  EMBANK_ASSIGN_OR_RETURN(Fd fd, OpenFile(path, O_PATH | O_DIRECTORY));
  return HeldFolder(std::move(fd));
}

fs::path HeldFolder::path() const { return absl::StrCat(kDescriptors, fd_.get()); }

bool HeldFolder::IsAt(const fs::path& path) const { return IsSameFile(fd_, path); }

void HeldFolder::ShareWithChildren() const { fcntl(fd_.get(), F_SETFD, 0); }

bool IsSameFile(const Fd& fd, const fs::path& path) {
  struct stat held{};
  struct stat named{};
  return fstat(fd.get(), &held) == 0 && stat(path.c_str(), &named) == 0 &&
         held.st_dev == named.st_dev && held.st_ino == named.st_ino;
}

uint64_t InodeOf(const fs::path& path) {
  struct stat found{};
  return stat(path.c_str(), &found) == 0 ? found.st_ino : 0;
}

bool IsHardLinked(const fs::path& path) {
  struct stat found{};
  return stat(path.c_str(), &found) == 0 && found.st_nlink > 1;
}

absl::Status SyncFolder(const fs::path& folder) {
  EMBANK_ASSIGN_OR_RETURN(const Fd fd, OpenFile(folder, O_RDONLY | O_DIRECTORY));
  // Some file systems can't sync a folder, and say so with EINVAL.
  if (fsync(fd.get()) == 0 || errno == EINVAL) return absl::OkStatus();
  return ErrnoError(absl::StrCat("cannot write ", folder.string()));
}

std::string WithRealPaths(std::string_view text) {
  std::string result;
  for (size_t start; (start = text.find(kDescriptors)) != std::string_view::npos;) {
    const size_t end =
        std::min(text.find_first_not_of("0123456789", start + kDescriptors.size()), text.size());
    const fs::path held = text.substr(start, end - start);
    std::error_code error;
    const fs::path real = fs::read_symlink(held, error);
    absl::StrAppend(&result, text.substr(0, start), error ? "." : real.string());
    text.remove_prefix(end);
  }
  return result.append(text);
}

absl::Status WithRealPaths(const absl::Status& status) {
  return WithMessage(status, WithRealPaths(status.message()));
}

}  // namespace embank
