#include "model/hub/partial_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <random>
#include <string>
#include <system_error>
#include <vector>

#include "absl/strings/match.h"
#include "absl/time/time.h"
#include "base/status.h"

namespace embank {
namespace {

// `hf cache prune` removes files with this suffix.
constexpr std::string_view kSuffix = ".incomplete";
constexpr std::string_view kInfix = ".embank-";

// Locks can't tell whether a file has a writer, so its age does.
constexpr absl::Duration kAbandonedAfter = absl::Minutes(1);
constexpr absl::Duration kKeptForResuming = absl::Hours(7 * 24);

struct Found {
  fs::path path;
  bool is_of_blob = false;
  bool is_shared = false;
  uint64_t bytes = 0;
  absl::Time written;
};

// embank's partial files beside `blob`, and BLOB.incomplete, which earlier versions shared.
// huggingface_hub's own files are left to it: it may write them out of order.
std::vector<Found> ListPartialFiles(const fs::path& blob) {
  const std::string id = blob.filename();
  std::vector<Found> found;
  std::error_code error;
  for (fs::directory_iterator entry(blob.parent_path(), error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    const bool is_shared = name == absl::StrCat(id, kSuffix);
    const bool is_ours = is_shared || (name.ends_with(kSuffix) && absl::StrContains(name, kInfix));
    struct stat file{};
    if (!is_ours || lstat(entry->path().c_str(), &file) != 0) continue;
    found.push_back({.path = entry->path(),
                     .is_of_blob = name.starts_with(id + ".") && S_ISREG(file.st_mode),
                     .is_shared = is_shared,
                     .bytes = static_cast<uint64_t>(file.st_size),
                     .written = absl::TimeFromTimespec(file.st_mtim)});
  }
  return found;
}

}  // namespace

fs::path PartialFile::NewPath(const fs::path& blob) {
  std::random_device random;
  return absl::StrCat(blob.string(), kInfix, absl::Hex(random(), absl::kZeroPad8),
                      absl::Hex(random(), absl::kZeroPad8), kSuffix);
}

absl::StatusOr<PartialFile> PartialFile::Create(const fs::path& blob, uint64_t max_bytes,
                                                bool will_be_checked) {
  const std::vector<Found> others = ListPartialFiles(blob);
  const fs::path path = NewPath(blob);
  EMBANK_ASSIGN_OR_RETURN(Fd fd, OpenFile(path, O_RDWR | O_CREAT | O_EXCL));
  PartialFile file(blob, path, std::move(fd));
  // The file server's clock, which may differ from this host's.
  struct stat created{};
  if (fstat(file.fd_.get(), &created) != 0) return ErrnoError(path.string());
  const absl::Time now = absl::TimeFromTimespec(created.st_mtim);

  const Found* longest = nullptr;
  for (const Found& other : others) {
    if (other.is_of_blob && (will_be_checked || !other.is_shared) && other.bytes <= max_bytes &&
        other.bytes > (longest != nullptr ? longest->bytes : 0)) {
      longest = &other;
    }
  }
  if (longest != nullptr) {
    if (absl::Status copied = file.CopyFrom(longest->path, longest->bytes); !copied.ok()) {
      unlink(path.c_str());
      return copied;
    }
  }
  for (const Found& other : others) {
    if (now - other.written > (other.is_of_blob ? kAbandonedAfter : kKeptForResuming))
      unlink(other.path.c_str());
  }
  return file;
}

PartialFile::~PartialFile() {
  if (fd_.valid() && size_ == 0) unlink(path_.c_str());
}

absl::Status PartialFile::CopyFrom(const fs::path& source, uint64_t bytes) {
  source_ = source;
  // Its writer may publish or remove it at any time. What can't be read is downloaded.
  const absl::StatusOr<Fd> from = OpenFile(source, O_RDONLY);
  for (std::string piece; from.ok() && size_ < bytes;) {
    piece.resize(std::min<uint64_t>(bytes - size_, 1 << 20));
    if (!ReadAt(from->get(), size_, piece).ok()) break;
    EMBANK_RETURN_IF_ERROR(Append(piece));
  }
  return absl::OkStatus();
}

absl::Status PartialFile::Append(std::string_view bytes) {
  EMBANK_RETURN_IF_ERROR(Within(path_.string(), WriteAll(fd_.get(), bytes)));
  size_ += bytes.size();
  return absl::OkStatus();
}

absl::Status PartialFile::Publish() {
  if (fdatasync(fd_.get()) != 0) return ErrnoError(path_.string());
  // The first to finish wins: a model may be loading from its file.
  if (!IsFile(blob_) && rename(path_.c_str(), blob_.c_str()) != 0)
    return ErrnoError(path_.string());
  for (const Found& other : ListPartialFiles(blob_)) {
    if (other.is_of_blob) unlink(other.path.c_str());
  }
  return absl::OkStatus();
}

void PartialFile::Discard() {
  unlink(path_.c_str());
  if (!source_.empty()) unlink(source_.c_str());
}

}  // namespace embank
