#include "corpus/text/text_stream.h"

#include <fcntl.h>
#include <iconv.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "base/text.h"
#include "simdutf/encoding_types.h"

namespace embank {
namespace {

constexpr std::string_view kUtf8Mark = "\xEF\xBB\xBF";
constexpr char kUndecodable = '\xFF';

// The name by which iconv knows the encoding of a file that has this `start`.
std::string EncodingName(std::string_view start, const std::string& given) {
  const std::map<simdutf::encoding_type, std::string> marked = {{simdutf::UTF8, "UTF-8"},
                                                                {simdutf::UTF16_LE, "UTF-16LE"},
                                                                {simdutf::UTF16_BE, "UTF-16BE"},
                                                                {simdutf::UTF32_LE, "UTF-32LE"},
                                                                {simdutf::UTF32_BE, "UTF-32BE"}};
  const auto mark = marked.find(simdutf::BOM::check_bom(start.data(), start.size()));
  if (mark != marked.end()) return mark->second;
  // Python and iconv spell some names differently.
  return absl::StrReplaceAll(
      absl::AsciiStrToUpper(given.empty() ? "UTF-8" : given),
      {{"UTF8", "UTF-8"}, {"-SIG", ""}, {"LATIN-", "LATIN"}, {"-LE", "LE"}, {"-BE", "BE"}});
}

}  // namespace

bool IsBlank(std::string_view text) { return absl::StripLeadingAsciiWhitespace(text).empty(); }

std::string_view WithoutLineEnd(std::string_view line) {
  absl::ConsumeSuffix(&line, "\n");
  return line.substr(0, line.find_last_not_of('\r') + 1);
}

std::string_view WithoutByteOrderMark(std::string_view line) {
  return absl::StripPrefix(line, kUtf8Mark);
}

absl::StatusOr<TextStream> TextStream::Open(std::string name, Fd file,
                                            const std::string& encoding) {
  TextStream stream(std::move(name), std::move(file));
  EMBANK_RETURN_IF_ERROR(stream.ChooseEncoding(encoding));
  EMBANK_ASSIGN_OR_RETURN(const std::string_view start, stream.Peek(kUtf8Mark.size()));
  if (start.starts_with(kUtf8Mark)) stream.Skip(kUtf8Mark.size());
  EMBANK_ASSIGN_OR_RETURN(const std::string_view first, stream.PeekLines(1));
  if (!first.ends_with('\n') && absl::StrContains(first, '\r')) stream.EndLinesAtCr();
  return stream;
}

absl::StatusOr<TextStream> TextStream::Open(const fs::path& path, const std::string& encoding) {
  if (path == "-")
    return Open("standard input", Fd(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)), encoding);
  EMBANK_ASSIGN_OR_RETURN(Fd file, OpenFile(path, O_RDONLY));
  return Open(path.string(), std::move(file), encoding);
}

absl::Status TextStream::ReadBytes() {
  EMBANK_ASSIGN_OR_RETURN(const bool has_more, Within(name_, source_.AppendTo(undecoded_)));
  at_end_ = !has_more;
  return absl::OkStatus();
}

absl::Status TextStream::ChooseEncoding(const std::string& stated) {
  while (undecoded_.size() < 4 && !at_end_) EMBANK_RETURN_IF_ERROR(ReadBytes());
  encoding_ = EncodingName(undecoded_, stated);
  if (encoding_ == "UTF-8" || undecoded_.empty()) return absl::OkStatus();
  // iconv would guess big-endian, and the wrong guess gives valid text.
  if (encoding_ == "UTF-16" || encoding_ == "UTF-32" || encoding_ == "UCS-2") {
    return Invalid(name_, " has no byte order mark. Pass --encoding ", stated, "le or ", stated,
                   "be.");
  }
  iconv_t decoder = iconv_open("UTF-8", encoding_.c_str());
  if (reinterpret_cast<intptr_t>(decoder) == -1) {
    return Invalid("there is no encoding ", Quote(stated), ". Try gb18030 or windows-1252.");
  }
  decoder_ = {decoder, iconv_close};
  return absl::OkStatus();
}

std::string TextStream::Decode() {
  if (decoder_ == nullptr) return std::exchange(undecoded_, {});
  const size_t unit = encoding_.starts_with("UTF-16") ? 2 : encoding_.starts_with("UTF-32") ? 4 : 1;
  std::string text((4 * undecoded_.size()) + 16, '\0');
  char* from = undecoded_.data();
  size_t from_left = undecoded_.size();
  char* to = text.data();
  size_t to_left = text.size();
  while (iconv(decoder_.get(), &from, &from_left, &to, &to_left) == static_cast<size_t>(-1)) {
    // A letter's last bytes may come with the next block.
    if (errno == E2BIG || to_left == 0 || (errno == EINVAL && !at_end_)) break;
    *to++ = kUndecodable;
    --to_left;
    from += std::min(unit, from_left);
    from_left -= std::min(unit, from_left);
  }
  // Some decoders hold a letter back, in case an accent follows.
  if (at_end_) iconv(decoder_.get(), nullptr, nullptr, &to, &to_left);
  undecoded_.erase(0, undecoded_.size() - from_left);
  text.resize(text.size() - to_left);
  return text;
}

absl::Status TextStream::Fill() {
  text_.erase(0, std::exchange(next_, 0));
  const size_t before = text_.size();
  while (text_.size() == before) {
    const std::string decoded = Decode();
    decoded_bytes_ += decoded.size();
    text_.append(decoded);
    if (at_end_ || text_.size() > before) break;
    EMBANK_RETURN_IF_ERROR(ReadBytes());
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string_view> TextStream::Peek(size_t bytes) {
  for (size_t had = unread().size(); had < bytes; had = unread().size()) {
    EMBANK_RETURN_IF_ERROR(Fill());
    if (unread().size() == had) break;
  }
  return unread();
}

void TextStream::Skip(size_t bytes) {
  line_ += std::ranges::count(unread().substr(0, bytes), line_end_);
  next_ += bytes;
}

absl::StatusOr<std::string_view> TextStream::PeekLines(size_t bytes) {
  for (size_t searched = bytes - 1;;) {
    EMBANK_ASSIGN_OR_RETURN(const std::string_view text, Peek(searched + 1));
    if (const size_t end = text.find(line_end_, searched); end != std::string_view::npos)
      return text.substr(0, end + 1);
    if (text.size() <= searched || text.size() > kMaxRecordBytes) return text;
    searched = text.size();
  }
}

absl::StatusOr<std::vector<std::string_view>> TextStream::SampleLines(size_t least_bytes) {
  EMBANK_ASSIGN_OR_RETURN(const std::string_view least, PeekLines(least_bytes));
  std::vector<std::string_view> lines = absl::StrSplit(
      unread().substr(0, std::max(least.size(), kSampleBytes)), line_end_, absl::SkipWhitespace());
  for (std::string_view& line : lines) line = WithoutLineEnd(line);
  return lines;
}

absl::StatusOr<std::optional<std::string_view>> TextStream::NextLineWithEnd() {
  EMBANK_ASSIGN_OR_RETURN(std::string_view line, PeekLines(1));
  if (line.empty()) return std::nullopt;
  Skip(line.size());
  if (line.ends_with(line_end_) || line.size() <= kMaxRecordBytes) return line;
  long_line_ = line.substr(0, kMaxRecordBytes + 1);
  while (!line.empty() && !line.ends_with(line_end_)) {
    EMBANK_ASSIGN_OR_RETURN(line, PeekLines(1));
    Skip(line.size());
  }
  return long_line_;
}

absl::StatusOr<std::optional<std::string_view>> TextStream::NextLine() {
  const int64_t number = line_;
  EMBANK_ASSIGN_OR_RETURN(const std::optional<std::string_view> line, NextLineWithEnd());
  // Trimming a line that was cut could hide that it is too long.
  if (!line || line->size() > kMaxRecordBytes) return line;
  if (line_end_ == '\r' && absl::StrContains(*line, '\n')) {
    return Invalid(Location(number),
                   ": there is an LF here, but the lines above end in CR. Save the file with one "
                   "kind of line end.");
  }
  return WithoutByteOrderMark(WithoutLineEnd(*line));
}

absl::StatusOr<bool> TextStream::HasOnlyBlankLinesLeft() {
  if (line_ <= filled_line_) return false;
  for (size_t blank = 0; blank <= kMaxRecordBytes;) {
    EMBANK_ASSIGN_OR_RETURN(const std::string_view text, Peek(blank + kUtf8Mark.size()));
    const std::string_view rest = text.substr(blank);
    if (rest.empty()) return true;
    const size_t filled = absl::StripLeadingAsciiWhitespace(WithoutByteOrderMark(rest)).size();
    if (filled == rest.size()) {
      filled_line_ = line_ + std::ranges::count(text.substr(0, blank), line_end_);
      return false;
    }
    blank = text.size() - filled;
  }
  return Invalid(Location(line_), ": more than ", FormatBytes(kMaxRecordBytes),
                 " of blank lines start here. Remove them.");
}

absl::Status TextStream::CheckText(std::string_view text) const {
  if (text.size() > kMaxRecordBytes)
    return Invalid("it is longer than the limit of ", FormatBytes(kMaxRecordBytes), ".");
  if (absl::StrContains(text, '\0')) {
    return Invalid(
        "there is a NUL byte, so this is not text, or needs --encoding utf-16le or utf-16be.");
  }
  absl::Status valid = CheckUtf8(text);
  if (valid.ok()) return valid;
  return Invalid(decoder_ == nullptr ? valid.message() : absl::StrCat("not valid ", encoding_),
                 ". Name the file's --encoding, such as windows-1252 or gb18030.");
}

std::string TextStream::Location(int64_t line) const { return absl::StrCat(name_, ":", line); }

void TextRecordReader::Warn(const Tally& tally, std::string_view rule,
                            std::vector<std::string>& warnings) const {
  if (tally.count == 0) return;
  warnings.push_back(absl::StrCat(rule, tally.count == 1 ? " There is " : " There are ",
                                  tally.count, tally.count == 1 ? ", at " : ", the first at ",
                                  Location(tally.first_line), "."));
}

}  // namespace embank
