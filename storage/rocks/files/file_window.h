#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "base/system/file.h"

namespace embank {

// Reads a file that may be damaged, mostly forwards, with no more memory than one read needs.
class FileWindow {
 public:
  // A header at the start of each block of a file, which interrupts its contents.
  struct Blocks {
    size_t bytes = 0;
    size_t header_bytes = 0;
  };

  static absl::StatusOr<FileWindow> Open(const fs::path& path) { return Open(path, {}); }
  // Reads the file as if it did not have those headers.
  static absl::StatusOr<FileWindow> Open(const fs::path& path, Blocks blocks);

  uint64_t size() const { return size_; }

  // Shorter than `length` only at the file's end. It is valid until the next call. What the disk
  // can't read comes as zeros, which fail any checksum.
  std::string_view Read(uint64_t offset, size_t length);

  // The first failure to read that was no bad sector, and so may pass.
  const absl::Status& status() const { return status_; }

 private:
  FileWindow(fs::path path, Fd fd, uint64_t size, Blocks blocks)
      : path_(std::move(path)), fd_(std::move(fd)), size_(size), blocks_(blocks) {}

  void Load(uint64_t offset, size_t length);
  void ReadOrZero(uint64_t offset, std::span<char> buffer);

  fs::path path_;
  Fd fd_;
  uint64_t size_;
  Blocks blocks_;
  uint64_t start_ = 0;  // Of `buffer_`.
  std::string buffer_;
  absl::Status status_;
};

}  // namespace embank
