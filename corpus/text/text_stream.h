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
#include "corpus/record.h"
#include "corpus/text/byte_source.h"

namespace embank {

// What is read of a file to learn how it is laid out.
inline constexpr size_t kSampleBytes = 64 << 10;

// A text file as UTF-8, however it was saved. What can't be decoded becomes bytes that CheckText
// refuses, so only its own record is bad.
//
// A line ends at LF, as for `wc -l`, and the CRs just before that belong to its end. Only in a file
// without LF, as old Macs wrote them, does a line end at CR.
class TextStream {
 public:
  // `encoding` applies unless the file starts with a byte order mark.
  static absl::StatusOr<TextStream> Open(std::string name, Fd file, const std::string& encoding);
  // "-" is standard input.
  static absl::StatusOr<TextStream> Open(const fs::path& path, const std::string& encoding);

  // What has been decoded and not yet skipped: at least `bytes`, unless the file ends. Any view is
  // valid until the next call.
  absl::StatusOr<std::string_view> Peek(size_t bytes = 1);
  void Skip(size_t bytes);

  // The whole lines in about the next `bytes`, and at least one.
  absl::StatusOr<std::string_view> PeekLines(size_t bytes);

  // The lines that are not blank, without their ends, in about the next kSampleBytes. A pipe is
  // awaited only for `least_bytes`, so its last line may be cut short.
  absl::StatusOr<std::vector<std::string_view>> SampleLines(size_t least_bytes);

  // Without its end; nothing after the last. One past kMaxRecordBytes is cut just after that.
  absl::StatusOr<std::optional<std::string_view>> NextLine();
  // The same, but every byte as the file has it.
  absl::StatusOr<std::optional<std::string_view>> NextLineWithEnd();

  // Looks ahead, and skips nothing.
  absl::StatusOr<bool> HasOnlyBlankLinesLeft();

  char line_end() const { return line_end_; }
  // For a format in which LF can be data. Call it before the first line is skipped.
  void EndLinesAtCr() { line_end_ = '\r'; }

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
  char line_end_ = '\n';
  bool at_end_ = false;
  int64_t line_ = 1;
  int64_t filled_line_ = 0;  // Known not to be blank, so a run of blank lines is searched once.
  uint64_t decoded_bytes_ = 0;
};

// A reader of one of the formats that are text.
class TextRecordReader : public RecordReader {
 public:
  explicit TextRecordReader(TextStream text) : text_(std::move(text)) {}

  std::string Location(int64_t line) const override { return text_.Location(line); }
  uint64_t position() const override { return text_.position(); }

 protected:
  // Counts the lines of one kind, for a warning.
  struct Tally {
    void Add(int64_t line, int64_t lines = 1) {
      if (count == 0) first_line = line;
      count += lines;
    }

    int64_t count = 0;
    int64_t first_line = 0;
  };

  // Adds a warning that starts with `rule`, unless `tally` is empty.
  void Warn(const Tally& tally, std::string_view rule, std::vector<std::string>& warnings) const;

  TextStream text_;
};

bool IsBlank(std::string_view text);
std::string_view WithoutLineEnd(std::string_view line);
// Joining files leaves their byte order marks in the middle.
std::string_view WithoutByteOrderMark(std::string_view line);

}  // namespace embank
