#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "base/file.h"

namespace embank {

// Streams a text file's lines as UTF-8. It takes UTF-8 with or without a byte order mark, UTF-16
// with one, and lines that end in LF, CRLF or CR.
class LineReader {
 public:
  static constexpr size_t kMaxLineBytes = size_t{1} << 20;

  // "-" is standard input.
  static absl::StatusOr<LineReader> Open(const fs::path& path);

  // The next line without its end, valid until the next call; nothing after the last.
  absl::StatusOr<std::optional<std::string_view>> Next();

  // "name:line".
  std::string Location(int64_t line) const;
  // An error that names the file and the latest line.
  absl::Status Error(std::string_view problem) const;

  int64_t line() const { return line_; }
  // About how many of the file's bytes the lines so far took.
  uint64_t position() const;

 private:
  enum class Encoding { kUnknown, kUtf8, kUtf16Little, kUtf16Big };

  LineReader(std::string name, Fd fd) : name_(std::move(name)), fd_(std::move(fd)) {}

  absl::Status Fill();
  absl::Status DetectEncoding();
  absl::Status DecodeUtf16();

  std::string name_;
  Fd fd_;
  Encoding encoding_ = Encoding::kUnknown;
  std::string undecoded_;
  std::string text_;
  size_t next_ = 0;  // In `text_`.
  bool after_carriage_return_ = false;
  bool at_end_ = false;
  int64_t line_ = 0;
  uint64_t bytes_read_ = 0;
};

}  // namespace embank
