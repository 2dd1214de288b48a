#pragma once

#include <cstdint>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "base/system/file.h"

namespace embank {

// A blob of the Hugging Face cache while it is downloaded. Only this object writes to its file, so
// any number of processes may download one blob at once, with or without a lock. What arrived stays
// on disk for the next download to copy.
class PartialFile {
 public:
  // Starts with a copy of the longest partial file of `blob` that is no longer than `max_bytes`,
  // and removes those that nobody is writing. A file that two processes may have written is copied
  // only if the result `will_be_checked` against a hash.
  static absl::StatusOr<PartialFile> Create(const fs::path& blob, uint64_t max_bytes,
                                            bool will_be_checked);

  // A path beside `blob` that nobody else uses. A file that is left there is removed in time.
  static fs::path NewPath(const fs::path& blob);

  PartialFile(PartialFile&&) = default;
  PartialFile& operator=(PartialFile&&) = delete;
  ~PartialFile();

  uint64_t size() const { return size_; }
  const Fd& fd() const { return fd_; }

  absl::Status Append(std::string_view bytes);

  // Whether another process took the file for abandoned, or has published the blob.
  bool WasRemoved() const { return !IsFile(path_); }

  // Renames the file to the blob's name, and removes the blob's other partial files.
  absl::Status Publish();

  // For wrong contents. Also removes the file that they were copied from.
  void Discard();

 private:
  PartialFile(fs::path blob, fs::path path, Fd fd)
      : blob_(std::move(blob)), path_(std::move(path)), fd_(std::move(fd)) {}

  absl::Status CopyFrom(const fs::path& source, uint64_t bytes);

  fs::path blob_;
  fs::path path_;
  fs::path source_;
  Fd fd_;
  uint64_t size_ = 0;
};

}  // namespace embank
