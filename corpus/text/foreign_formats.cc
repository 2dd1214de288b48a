#include "corpus/text/foreign_formats.h"

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "base/status.h"

namespace embank {
namespace {

using Lines = std::span<const std::string_view>;

// Few enough that a pipe is not kept waiting.
constexpr size_t kStartBytes = 1024;

bool StartsWithAny(Lines lines, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [&](std::string_view start) {
    return absl::StartsWithIgnoreCase(absl::StripLeadingAsciiWhitespace(lines[0]), start);
  });
}

bool IsFastq(Lines lines) {
  return lines.size() > 2 && lines[0].starts_with('@') && IsSequence(lines[1]) &&
         lines[2].starts_with('+');
}

// Texts that start with <unk> or <s> are not, nor is a list of such tokens.
bool IsMarkup(Lines lines) {
  if (StartsWithAny(lines, {"<?xml", "<!doctype", "<html", "<!--"})) return true;
  const std::string_view first = absl::StripAsciiWhitespace(lines[0]);
  const bool is_one_tag = first.starts_with('<') && first.find('>') == first.size() - 1;
  return is_one_tag &&
         (absl::StrContains(first, "=\"") || std::ranges::any_of(lines, [](std::string_view line) {
            return absl::StrContains(line.substr(1), "</");
          }));
}

bool IsSubtitles(Lines lines) {
  return lines[0].starts_with("WEBVTT") ||
         (lines.size() > 1 && lines[0] == "1" && absl::StrContains(lines[1], " --> "));
}

bool IsDocument(Lines lines) { return StartsWithAny(lines, {"%PDF-", "{\\rtf"}); }

bool IsPickle(Lines lines) {
  return StartsWithAny(lines, {"\x80\x02", "\x80\x03", "\x80\x04", "\x80\x05"});
}

// A clone without Git LFS has these in place of its large files.
bool IsLfsPointer(Lines lines) { return lines[0].starts_with("version https://git-lfs."); }

struct ForeignFormat {
  std::string_view name;
  std::string_view extensions;
  bool (*matches)(Lines) = nullptr;
};

// Not .doc, which also names plain documents to summarize.
constexpr auto kForeignFormats = std::to_array<ForeignFormat>({
    {"an alignment", ".a2m .a3m .sto"},
    {"FASTQ", ".fastq .fq", IsFastq},
    {"XML or HTML", ".htm .html .sgm .sgml .tmx .xhtml .xlf .xliff .xml", IsMarkup},
    {"subtitles", ".srt .vtt", IsSubtitles},
    {"a document", ".docx .odt .pdf .rtf", IsDocument},
    {"a pickle", ".pickle .pkl", IsPickle},
    {"a Git LFS pointer", "", IsLfsPointer},
    {"a spreadsheet", ".ods .slk .xls .xlsx"},
    {"an archive", ".7z .rar .tar .tgz"},
    {"an Arrow table", ".arrow .feather"},
    {"an ARFF table", ".arff"},
    {"a notebook", ".ipynb"},
    {"YAML or TOML", ".toml .yaml .yml"},
});

// A few stray bytes make only their own records bad, but a tenth of random bytes are controls.
bool IsBinary(std::string_view start) {
  start = start.substr(0, kStartBytes);
  const auto controls = std::ranges::count_if(
      start, [](char byte) { return absl::ascii_iscntrl(byte) && !absl::ascii_isspace(byte); });
  return controls >= 4 && controls * 32 > std::ssize(start);
}

}  // namespace

bool IsSequence(std::string_view line) {
  line = absl::StripTrailingAsciiWhitespace(line);
  const bool is_spaced = absl::StrContains(line, ' ');
  return std::ranges::all_of(line, [&](char letter) {
    return (is_spaced ? absl::ascii_isupper(letter) : absl::ascii_isalpha(letter)) ||
           absl::StrContains(" *-.", letter);
  });
}

absl::Status RefuseForeignFormat(TextStream& text, std::string_view extension,
                                 std::string_view assumed_format) {
  const auto refuse = [&](std::string_view kind, std::string_view hint = "") {
    return Invalid(text.Location(1), ": this looks like ", kind,
                   ", which embank does not read. Save its texts as CSV or JSON Lines. If it is ",
                   assumed_format, " after all, pass --format ", assumed_format, ".", hint);
  };
  EMBANK_ASSIGN_OR_RETURN(const std::vector<std::string_view> lines, text.SampleLines(kStartBytes));
  for (const ForeignFormat& format : kForeignFormats) {
    if (format.matches != nullptr && !lines.empty() && format.matches(lines))
      return refuse(format.name);
  }
  for (const ForeignFormat& format : kForeignFormats) {
    for (const std::string_view known : absl::StrSplit(format.extensions, ' ', absl::SkipEmpty())) {
      if (known == extension) return refuse(format.name);
    }
  }
  EMBANK_ASSIGN_OR_RETURN(const std::string_view start, text.PeekLines(kStartBytes));
  if (!IsBinary(start) || text.CheckText(start).ok()) return absl::OkStatus();
  return refuse("binary data", " If it is UTF-16, pass --encoding utf-16le or utf-16be.");
}

}  // namespace embank
