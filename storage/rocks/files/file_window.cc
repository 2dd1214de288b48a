#include "storage/rocks/files/file_window.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/status.h"

namespace embank {
namespace {

// Small enough to be checked while it is still in the CPU's cache.
constexpr size_t kReadAheadBytes = 256 << 10;
constexpr size_t kPageBytes = 4096;

}  // namespace

absl::StatusOr<FileWindow> FileWindow::Open(const fs::path& path, Blocks blocks) {
  EMBANK_ASSIGN_OR_RETURN(Fd fd, OpenFile(path, O_RDONLY));
  struct stat file{};
  if (fstat(fd.get(), &file) != 0) return ErrnoError(absl::StrCat("cannot read ", path.string()));
  posix_fadvise(fd.get(), 0, 0, POSIX_FADV_SEQUENTIAL);
  uint64_t size = file.st_size;
  if (blocks.bytes > 0) {
    size -= (size / blocks.bytes * blocks.header_bytes) +
            std::min(size % blocks.bytes, blocks.header_bytes);
  }
  return FileWindow(path, std::move(fd), size, blocks);
}

std::string_view FileWindow::Read(uint64_t offset, size_t length) {
  offset = std::min(offset, size_);
  length = std::min(length, size_ - offset);
  if (offset < start_ || offset + length > start_ + buffer_.size())
    Load(offset, std::min(length + kReadAheadBytes, size_ - offset));
  return std::string_view(buffer_).substr(offset - start_, length);
}

void FileWindow::Load(uint64_t offset, size_t length) {
  const bool overlaps = offset >= start_ && offset < start_ + buffer_.size();
  const size_t kept = overlaps ? start_ + buffer_.size() - offset : 0;
  std::copy(buffer_.end() - static_cast<ptrdiff_t>(kept), buffer_.end(), buffer_.begin());
  buffer_.resize(length);
  start_ = offset;
  offset += kept;
  std::span<char> rest = std::span(buffer_).subspan(kept);
  if (blocks_.bytes == 0) return ReadOrZero(offset, rest);
  for (const size_t contents = blocks_.bytes - blocks_.header_bytes; !rest.empty();) {
    const size_t count = std::min(rest.size(), contents - (offset % contents));
    ReadOrZero(offset + (((offset / contents) + 1) * blocks_.header_bytes), rest.first(count));
    offset += count;
    rest = rest.subspan(count);
  }
}

void FileWindow::ReadOrZero(uint64_t offset, std::span<char> buffer) {
  for (bool by_page = false; !buffer.empty();) {
    const size_t wanted =
        by_page ? std::min(buffer.size(), kPageBytes - (offset % kPageBytes)) : buffer.size();
    ssize_t count =
        TEMP_FAILURE_RETRY(pread(fd_.get(), buffer.data(), wanted, static_cast<off_t>(offset)));
    if (count <= 0) {
      if (count < 0 && errno != EIO)
        status_.Update(ErrnoError(absl::StrCat("cannot read ", path_.string())));
      // A bad sector must not cost the pages around it.
      if (!std::exchange(by_page, true)) continue;
      std::ranges::fill(buffer.first(wanted), '\0');
      count = static_cast<ssize_t>(wanted);
    }
    offset += count;
    buffer = buffer.subspan(count);
  }
}

}  // namespace embank
