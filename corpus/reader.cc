#include "corpus/reader.h"

#include <fcntl.h>
#include <unistd.h>

#include <map>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "base/status.h"
#include "corpus/formats/formats.h"
#include "corpus/text/foreign_formats.h"

namespace embank {
namespace {

// In lower case, and from before that of any compression.
std::string Extension(const fs::path& path) {
  std::string extension = absl::AsciiStrToLower(path.extension().string());
  if (extension == ".gz" || extension == ".zst" || extension == ".zstd")
    return Extension(path.stem());
  return extension;
}

// Such a file may be one line, or an old Mac's lines to which an editor has added a last LF.
absl::Status CheckLoneLine(TextStream& text) {
  EMBANK_ASSIGN_OR_RETURN(const std::string_view first, text.PeekLines(1));
  if (!absl::StrContains(WithoutLineEnd(first), '\r')) return absl::OkStatus();
  EMBANK_ASSIGN_OR_RETURN(const std::vector<std::string_view> lines,
                          text.SampleLines(first.size() + 1));
  if (lines.size() > 1) return absl::OkStatus();
  return Invalid(text.Location(1),
                 ": the file's only line has CRs within it. If they end lines, save the file with "
                 "one kind of line end. If it is one text, pass --format text.");
}

}  // namespace

CorpusFormat FormatByName(const fs::path& path) {
  using enum CorpusFormat;
  const std::string extension = Extension(path);
  const std::map<std::string, CorpusFormat> formats = {
      {".bio", kConll},       {".bmes", kConll},       {".conll", kConll},     {".conllu", kConllu},
      {".csv", kCsv},         {".iob", kConll},        {".iob2", kConll},      {".json", kJson},
      {".jsonl", kJsonLines}, {".ndjson", kJsonLines}, {".parquet", kParquet}, {".pq", kParquet},
      {".tab", kTsv},         {".tsv", kTsv}};
  return formats.contains(extension) ? formats.at(extension) : kText;
}

OpenedReader OpenCorpus(const fs::path& path, const ReadOptions& options) {
  if (IsDirectory(path)) return Invalid(path.string(), " is a folder. Name the files in it.");
  const bool is_standard_input = path == "-";
  const std::string name = is_standard_input ? "standard input" : path.string();
  EMBANK_ASSIGN_OR_RETURN(Fd file, is_standard_input ? Fd(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0))
                                                     : OpenFile(path, O_RDONLY));
  using enum CorpusFormat;
  const CorpusFormat format = options.format.value_or(FormatByName(path));
  if (format == kParquet) {
    if (!is_standard_input && IsFile(path)) return OpenParquet(path, options);
    return Invalid(name, ": Parquet is read from its end, so it must be a file and not a pipe.");
  }
  EMBANK_ASSIGN_OR_RETURN(TextStream text,
                          TextStream::Open(name, std::move(file), options.encoding));
  EMBANK_ASSIGN_OR_RETURN(const std::string_view start, text.Peek());
  if (start.starts_with("PAR1\x15"))
    return Invalid(name, " holds Parquet. Name it as a plain file, with --format parquet.");
  if (!options.format)
    EMBANK_RETURN_IF_ERROR(RefuseForeignFormat(text, Extension(path), Name(format)));
  if (format == kConllu || (format == kText && !options.format))
    EMBANK_RETURN_IF_ERROR(CheckLoneLine(text));
  if (format == kText && (options.pattern || !options.kept.empty())) {
    return Invalid(name, " would be read as plain text, which has no columns for --keep or ",
                   "--template. Say what it is with --format.");
  }
  if (options.pattern && (format == kConll || format == kConllu))
    return Invalid(name, " has words, and --template joins the columns of a table or of JSON.");
  switch (format) {
    case kConll:
      return OpenConll(std::move(text), options);
    case kConllu:
      return OpenConllu(std::move(text), options);
    case kCsv:
    case kTsv:
      return OpenCsv(std::move(text), options, format == kCsv ? ',' : '\t');
    case kJson:
    case kJsonLines:
      return OpenJson(std::move(text), options, format == kJsonLines);
    default:
      return OpenPlainText(std::move(text), options);
  }
}

}  // namespace embank
