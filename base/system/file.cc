#include "base/system/file.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <system_error>
#include <tuple>

#include "absl/time/clock.h"
#include "base/status.h"
#include "base/text.h"

namespace embank {
namespace {

std::string DescriptorPath(const Fd& fd) { return absl::StrCat("/proc/self/fd/", fd.get()); }

}  // namespace

Fd::~Fd() {
  if (valid()) close(fd_);
}

absl::Status ErrnoError(std::string_view what) { return absl::ErrnoToStatus(errno, what); }

absl::Status OutOfDescriptors() {
  return Busy("too many files and connections are open. Try again, or raise `ulimit -n`.");
}

absl::StatusOr<Fd> OpenFile(const fs::path& path, int flags, mode_t mode) {
  Fd fd(open(path.c_str(), flags | O_CLOEXEC, mode));
  if (fd.valid()) return fd;
  if (errno == EMFILE || errno == ENFILE) return OutOfDescriptors();
  return ErrnoError(absl::StrCat("cannot open ", path.string()));
}

absl::StatusOr<size_t> ReadSome(int fd, std::span<char> buffer) {
  const ssize_t count = TEMP_FAILURE_RETRY(read(fd, buffer.data(), buffer.size()));
  if (count < 0) return ErrnoError("cannot read");
  return count;
}

absl::Status ReadAt(int fd, uint64_t offset, std::span<char> buffer) {
  while (!buffer.empty()) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(pread(fd, buffer.data(), buffer.size(), static_cast<off_t>(offset)));
    if (count < 0) return ErrnoError("cannot read");
    if (count == 0) return absl::DataLossError("the file is cut short");
    buffer = buffer.subspan(count);
    offset += count;
  }
  return absl::OkStatus();
}

absl::Status WriteAll(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(write(fd, bytes.data(), bytes.size()));
    if (count < 0) return ErrnoError("cannot write");
    bytes.remove_prefix(count);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> ReadFile(const fs::path& path, size_t max_bytes) {
  EMBANK_ASSIGN_OR_RETURN(const Fd fd, OpenFile(path, O_RDONLY));
  std::string contents;
  std::array<char, 1 << 16> buffer;
  while (contents.size() <= max_bytes) {
    EMBANK_ASSIGN_OR_RETURN(const size_t count, Within(path.string(), ReadSome(fd.get(), buffer)));
    if (count == 0) return contents;
    contents.append(buffer.data(), count);
  }
  return Invalid(path.string(), " is larger than the limit of ", FormatBytes(max_bytes));
}

bool IsFile(const fs::path& path) {
  std::error_code error;
  return fs::is_regular_file(path, error);
}

bool IsDirectory(const fs::path& path) {
  std::error_code error;
  return fs::is_directory(path, error);
}

absl::Status CreateDirectories(const fs::path& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (!error) return absl::OkStatus();
  return absl::ErrnoToStatus(error.value(), absl::StrCat("cannot create ", path.string()));
}

fs::path AbsolutePath(const fs::path& path) {
  std::error_code error;
  fs::path absolute;
  for (const fs::path& part : fs::absolute(path, error)) {
    if (part == "..") {
      // After a link, ".." is the parent of its target.
      absolute = fs::weakly_canonical(absolute, error).parent_path();
    } else if (!part.empty() && part != ".") {
      absolute /= part;
    }
  }
  return absolute;
}

absl::StatusOr<PendingFile> PendingFile::Create(const fs::path& path) {
  if (IsDirectory(path)) return Invalid("cannot write ", path.string(), ": it is a folder");
  fs::path temporary =
      absl::StrCat(path.string(), ".", getpid(), "-", absl::GetCurrentTimeNanos(), ".incomplete");
  // A file without a name leaves nothing behind when its process is killed. NFS has none.
  Fd fd(open(AbsolutePath(path).parent_path().c_str(), O_RDWR | O_TMPFILE | O_CLOEXEC, 0666));
  if (fd.valid() && IsFile(DescriptorPath(fd)))
    return PendingFile(path, std::move(temporary), std::move(fd));
  fd = Fd(open(temporary.c_str(), O_RDWR | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0666));
  if (!fd.valid()) return ErrnoError(absl::StrCat("cannot write ", path.string()));
  return PendingFile(path, std::move(temporary), std::move(fd));
}

PendingFile::~PendingFile() {
  if (fd_.valid()) unlink(temporary_.c_str());
}

absl::Status PendingFile::Append(std::string_view bytes) {
  return Within(path_.string(), WriteAll(fd_.get(), bytes));
}

absl::Status PendingFile::AppendContentsOf(const PendingFile& other) {
  lseek(other.fd_.get(), 0, SEEK_SET);
  for (std::array<char, 1 << 16> buffer;;) {
    EMBANK_ASSIGN_OR_RETURN(const size_t count,
                            Within(path_.string(), ReadSome(other.fd_.get(), buffer)));
    if (count == 0) return absl::OkStatus();
    EMBANK_RETURN_IF_ERROR(Append({buffer.data(), count}));
  }
}

absl::Status PendingFile::ReadBack(uint64_t offset, std::span<char> buffer) const {
  return Within(path_.string(), ReadAt(fd_.get(), offset, buffer));
}

absl::Status PendingFile::Sync() {
  if (fdatasync(fd_.get()) == 0) return absl::OkStatus();
  return ErrnoError(absl::StrCat("cannot write ", path_.string()));
}

absl::Status PendingFile::OverwriteStart(std::string_view bytes) {
  lseek(fd_.get(), 0, SEEK_SET);
  const absl::Status status = Append(bytes);
  lseek(fd_.get(), 0, SEEK_END);
  return status;
}

absl::Status PendingFile::CommitAs(const fs::path& path) {
  EMBANK_RETURN_IF_ERROR(Sync());
  // If it has a name already this fails, and any other failure shows in the rename.
  std::ignore = linkat(AT_FDCWD, DescriptorPath(fd_).c_str(), AT_FDCWD, temporary_.c_str(),
                       AT_SYMLINK_FOLLOW);
  if (rename(temporary_.c_str(), path.c_str()) != 0) {
    return ErrnoError(absl::StrCat("cannot write ", path.string()));
  }
  fd_ = Fd();
  return absl::OkStatus();
}

absl::Status ReplaceFile(const fs::path& path, std::string_view contents) {
  EMBANK_ASSIGN_OR_RETURN(PendingFile file, PendingFile::Create(path));
  EMBANK_RETURN_IF_ERROR(file.Append(contents));
  return file.Commit();
}

absl::StatusOr<TemporaryFolder> TemporaryFolder::Create(const fs::path& prefix) {
  const std::string start = AbsolutePath(GetEnv("TMPDIR").value_or("/tmp") / prefix);
  std::string path = start + "-XXXXXX";
  if (mkdtemp(path.data()) == nullptr) return ErrnoError(absl::StrCat("cannot create ", start));
  return TemporaryFolder(path);
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  if (!path_.empty()) fs::remove_all(path_, ignored);
}

std::optional<std::string> GetEnv(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

fs::path UserCacheDirectory() {
  if (const auto directory = GetEnv("XDG_CACHE_HOME")) return *directory;
  return fs::path(GetEnv("HOME").value_or(".")) / ".cache";
}

}  // namespace embank
