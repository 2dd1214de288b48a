#include "corpus/line_reader.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "absl/strings/strip.h"
#include "base/status.h"
#include "base/text.h"
#include "simdutf.h"

namespace embank {

absl::StatusOr<LineReader> LineReader::Open(const fs::path& path) {
  if (path == "-") return LineReader("standard input", Fd(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)));
  if (IsDirectory(path)) return Invalid(path.string(), " is a folder. Name the files in it.");
  EMBANK_ASSIGN_OR_RETURN(Fd fd, OpenFile(path, O_RDONLY));
  return LineReader(path, std::move(fd));
}

absl::StatusOr<std::optional<std::string_view>> LineReader::Next() {
  std::string_view line;
  for (size_t searched = 0;; searched = line.size()) {
    if (next_ < text_.size() && std::exchange(after_carriage_return_, false) &&
        text_[next_] == '\n')
      ++next_;
    line = std::string_view(text_).substr(next_);
    const auto* end = std::find_if(line.begin() + searched, line.end(),
                                   [](char c) { return c == '\n' || c == '\r'; });
    if (end != line.end()) {
      after_carriage_return_ = *end == '\r';
      line = {line.begin(), end};
      ++next_;
      break;
    }
    if (at_end_ && line.empty()) return std::nullopt;
    if (at_end_ || line.size() > kMaxLineBytes) break;
    EMBANK_RETURN_IF_ERROR(Fill());
  }
  next_ += line.size();
  ++line_;

  if (line.size() > kMaxLineBytes)
    return Error(
        absl::StrCat("the line is longer than the limit of ", FormatBytes(kMaxLineBytes), "."));
  if (line.find('\0') != std::string_view::npos) {
    return Error(
        "there is a NUL byte, so this is not text, or is UTF-16 without a byte order mark. Save it "
        "as UTF-8.");
  }
  if (const absl::Status valid = CheckUtf8(line); !valid.ok())
    return Error(absl::StrCat(valid.message(), ". Save the file as UTF-8."));
  // On any line, because joining files leaves their marks in the middle.
  return absl::StripPrefix(line, "\xEF\xBB\xBF");
}

absl::Status LineReader::Fill() {
  text_.erase(0, std::exchange(next_, 0));
  std::array<char, 1 << 16> buffer;
  EMBANK_ASSIGN_OR_RETURN(const size_t count, Within(name_, ReadSome(fd_.get(), buffer)));
  undecoded_.append(buffer.data(), count);
  bytes_read_ += count;
  at_end_ = count == 0;

  if (encoding_ == Encoding::kUnknown) {
    if (undecoded_.size() < 4 && !at_end_) return absl::OkStatus();
    EMBANK_RETURN_IF_ERROR(DetectEncoding());
  }
  if (encoding_ != Encoding::kUtf8) return DecodeUtf16();
  text_.append(undecoded_);
  undecoded_.clear();
  return absl::OkStatus();
}

absl::Status LineReader::DetectEncoding() {
  for (const std::string_view magic : {"\x1F\x8B", "\x28\xB5\x2F\xFD", "PK\x03\x04"}) {
    if (undecoded_.starts_with(magic))
      return Invalid(name_, " is compressed. Unpack it, or pipe its text to `embank encode -`.");
  }
  encoding_ = undecoded_.starts_with("\xFF\xFE")   ? Encoding::kUtf16Little
              : undecoded_.starts_with("\xFE\xFF") ? Encoding::kUtf16Big
                                                   : Encoding::kUtf8;
  if (encoding_ != Encoding::kUtf8) undecoded_.erase(0, 2);
  if (undecoded_.starts_with("\xEF\xBB\xBF") && encoding_ == Encoding::kUtf8)
    undecoded_.erase(0, 3);
  return absl::OkStatus();
}

absl::Status LineReader::DecodeUtf16() {
  std::u16string units(undecoded_.size() / 2, 0);
  std::memcpy(units.data(), undecoded_.data(), 2 * units.size());
  if (encoding_ == Encoding::kUtf16Big)
    simdutf::change_endianness_utf16(units.data(), units.size(), units.data());
  const size_t whole = simdutf::trim_partial_utf16le(units.data(), units.size());
  undecoded_.erase(0, 2 * whole);
  if (!simdutf::validate_utf16le(units.data(), whole) || (at_end_ && !undecoded_.empty())) {
    return Invalid(name_, " starts as UTF-16, but is not valid UTF-16 after line ", line_, ".");
  }
  const size_t start = text_.size();
  text_.resize(start + (3 * whole));
  text_.resize(start +
               simdutf::convert_valid_utf16le_to_utf8(units.data(), whole, text_.data() + start));
  return absl::OkStatus();
}

std::string LineReader::Location(int64_t line) const { return absl::StrCat(name_, ":", line); }

absl::Status LineReader::Error(std::string_view problem) const {
  return Invalid(Location(line_), ": ", problem);
}

uint64_t LineReader::position() const {
  return bytes_read_ - std::min<uint64_t>(bytes_read_, text_.size() - next_);
}

}  // namespace embank
