#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "base/system/file.h"

namespace embank {

// A file's bytes, unpacked if they start as gzip or zstd do.
class ByteSource {
 public:
  // Turns packed bytes into plain ones.
  class Codec;

  explicit ByteSource(Fd file);
  ByteSource(ByteSource&&) noexcept;
  ~ByteSource();

  // Appends some bytes, or returns false at the end. From a pipe, it waits for no more than that.
  absl::StatusOr<bool> AppendTo(std::string& bytes);

  // How many of the file's own bytes gave `plain_bytes` of those read so far, roughly.
  uint64_t FileBytesFor(uint64_t plain_bytes) const;

 private:
  absl::Status ReadPacked();
  absl::Status ChooseCodec();

  Fd file_;
  std::unique_ptr<Codec> codec_;
  std::string packed_;
  size_t used_ = 0;  // Of `packed_`.
  bool at_end_ = false;
  uint64_t packed_bytes_ = 0;
  uint64_t plain_bytes_ = 0;
};

}  // namespace embank
