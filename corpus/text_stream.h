#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "corpus/byte_source.h"
#include "corpus/record.h"

namespace embank {

// A text file as UTF-8 whose lines end in LF, however it was saved. What can't be decoded becomes
// bytes that CheckText refuses, so only its own record is bad.
class TextStream {
 public:
  // `encoding` applies unless the file is UTF-16 or starts with a byte order mark.
  static absl::StatusOr<TextStream> Open(std::string name, Fd file, const std::string& encoding);

  // What has been decoded and not yet skipped: at least `bytes`, unless the file ends. Any view is
  // valid until the next call.
  absl::StatusOr<std::string_view> Peek(size_t bytes = 1);
  void Skip(size_t bytes);

  // The whole lines in about the next `bytes`, and at least one.
  absl::StatusOr<std::string_view> PeekLines(size_t bytes);

  // Without its end; nothing after the last. One past kMaxRecordBytes is cut just after that.
  absl::StatusOr<std::optional<std::string_view>> NextLine();

  // Refuses a line or a record that is too long, or is not text.
  absl::Status CheckText(std::string_view text) const;

  // The line that comes next.
  int64_t line() const { return line_; }
  std::string Location(int64_t line) const;
  const std::string& name() const { return name_; }
  uint64_t position() const { return source_.FileBytesFor(decoded_bytes_ - unread().size()); }

 private:
  TextStream(std::string name, Fd file) : name_(std::move(name)), source_(std::move(file)) {}

  std::string_view unread() const { return std::string_view(text_).substr(next_); }
  absl::Status ReadBytes();
  absl::Status ChooseEncoding(const std::string& stated);
  std::string Decode();
  absl::Status Fill();

  std::string name_;
  ByteSource source_;
  std::string encoding_ = "UTF-8";
  std::shared_ptr<void> decoder_;  // Null for UTF-8.
  std::string undecoded_;
  std::string text_;
  std::string long_line_;
  size_t next_ = 0;  // In `text_`.
  bool after_carriage_return_ = false;
  bool at_end_ = false;
  int64_t line_ = 1;
  uint64_t decoded_bytes_ = 0;
};

// A reader of one of the formats that are text.
class TextRecordReader : public RecordReader {
 public:
  explicit TextRecordReader(TextStream text) : text_(std::move(text)) {}

  std::string Location(int64_t line) const override { return text_.Location(line); }
  uint64_t position() const override { return text_.position(); }

 protected:
  TextStream text_;
};

bool IsBlank(std::string_view text);

}  // namespace embank
