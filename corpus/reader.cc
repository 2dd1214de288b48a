#include "corpus/reader.h"

#include <fcntl.h>

#include <map>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "base/status.h"
#include "corpus/formats/formats.h"
#include "corpus/residues.h"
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

// Other text in it is an error of FASTA, and must not make its lines pass for plain text.
absl::StatusOr<bool> HoldsFasta(TextStream& text, const fs::path& path) {
  constexpr size_t kSampledBytes = 1024;
  constexpr size_t kLongerThanWords = 30;
  EMBANK_ASSIGN_OR_RETURN(const std::vector<std::string_view> lines,
                          text.SampleLines(kSampledBytes));
  return IsAllFasta(lines) ||
         (FormatByName(path) == CorpusFormat::kText &&
          HasFastaRecord(lines, Extension(path) == ".fa" ? 1 : kLongerThanWords));
}

OpenedReader WithResidues(OpenedReader reader, const ReadOptions& options) {
  if (!reader.ok() || !options.residues) return reader;
  if (options.pattern) return Invalid("--residues goes with --template only for FASTA files.");
  return ReadAsResidues(*std::move(reader), *options.residues);
}

OpenedReader OpenFolder(const fs::path& path, const ReadOptions& options) {
  if (options.format.value_or(CorpusFormat::kCaption) != CorpusFormat::kCaption)
    return Invalid(path.string(), " is a folder. Name the files in it.");
  EMBANK_ASSIGN_OR_RETURN(CaptionFiles files, ListCaptionFiles(path, options.caption_extension));
  return OpenCaptions(std::move(files), options);
}

OpenedReader OpenText(TextStream text, CorpusFormat format, const ReadOptions& options) {
  using enum CorpusFormat;
  const std::string name = text.name();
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

OpenedReader OpenOneFile(const fs::path& path, const ReadOptions& options) {
  using enum CorpusFormat;
  const CorpusFormat format = options.format.value_or(FormatByName(path));
  if (format == kParquet) {
    if (path != "-") EMBANK_RETURN_IF_ERROR(OpenFile(path, O_RDONLY).status());
    if (path != "-" && IsFile(path)) return WithResidues(OpenParquet(path, options), options);
    return Invalid(path == "-" ? "standard input" : path.string(),
                   ": Parquet is read from its end, so it must be a file and not a pipe.");
  }
  EMBANK_ASSIGN_OR_RETURN(TextStream text, TextStream::Open(path, options.encoding));
  EMBANK_ASSIGN_OR_RETURN(const std::string_view start, text.Peek());
  if (start.starts_with("PAR1\x15"))
    return Invalid(text.name(), " holds Parquet. Name it as a plain file, with --format parquet.");
  if (!options.format)
    EMBANK_RETURN_IF_ERROR(RefuseForeignFormat(text, Extension(path), Name(format)));
  if (format == kFasta) return OpenFasta(std::move(text), options, /*is_guess=*/false);
  EMBANK_ASSIGN_OR_RETURN(const bool is_fasta, options.format ? false : HoldsFasta(text, path));
  if (is_fasta) return OpenFasta(std::move(text), options, /*is_guess=*/Extension(path) != ".fa");
  return WithResidues(OpenText(std::move(text), format, options), options);
}

}  // namespace

CorpusFormat FormatByName(const fs::path& path) {
  using enum CorpusFormat;
  const std::string extension = Extension(path);
  // Not .fa, which also names plain text in Persian.
  static const auto& formats = *new std::map<std::string, CorpusFormat>{
      {".bio", kConll},       {".bmes", kConll},       {".conll", kConll},     {".conllu", kConllu},
      {".csv", kCsv},         {".iob", kConll},        {".iob2", kConll},      {".json", kJson},
      {".jsonl", kJsonLines}, {".ndjson", kJsonLines}, {".parquet", kParquet}, {".pq", kParquet},
      {".tab", kTsv},         {".tsv", kTsv},          {".caption", kCaption}, {".faa", kFasta},
      {".fas", kFasta},       {".fasta", kFasta},      {".ffn", kFasta},       {".fna", kFasta}};
  return formats.contains(extension) ? formats.at(extension) : kText;
}

OpenedReader OpenCorpus(const fs::path& path, const ReadOptions& options) {
  std::span paths(&path, 1);
  return OpenNextCorpus(paths, options);
}

OpenedReader OpenNextCorpus(std::span<const fs::path>& paths, const ReadOptions& options) {
  const auto is_caption_file = [&options](const fs::path& path) {
    return options.format.value_or(FormatByName(path)) == CorpusFormat::kCaption &&
           !IsDirectory(path);
  };
  CaptionFiles captions;
  for (; !paths.empty() && is_caption_file(paths.front()); paths = paths.subspan(1))
    captions.names.push_back(paths.front());
  if (!captions.names.empty())
    return WithResidues(OpenCaptions(std::move(captions), options), options);
  const fs::path& path = paths.front();
  paths = paths.subspan(1);
  return IsDirectory(path) ? WithResidues(OpenFolder(path, options), options)
                           : OpenOneFile(path, options);
}

}  // namespace embank
