#include "corpus/reader.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "corpus/conllu.h"

namespace embank {
namespace {

absl::StatusOr<CorpusFormat> GuessFormat(const fs::path& path) {
  const std::string extension = absl::AsciiStrToLower(path.extension().string());
  if (extension == ".conllu") return CorpusFormat::kConllu;
  for (const std::string_view other :
       {".conll", ".csv", ".json", ".jsonl", ".ndjson", ".parquet", ".tsv"}) {
    if (extension != other) continue;
    return Unsupported(path.string(), ": embank reads plain text and CoNLL-U, not ", extension,
                       " files. If it is one of those, say so with --format.");
  }
  return CorpusFormat::kText;
}

}  // namespace

absl::StatusOr<CorpusReader> CorpusReader::Open(const fs::path& path,
                                                std::optional<CorpusFormat> format,
                                                InputForm form) {
  EMBANK_ASSIGN_OR_RETURN(LineReader lines, LineReader::Open(path));
  EMBANK_ASSIGN_OR_RETURN(const CorpusFormat chosen, format ? *format : GuessFormat(path));
  return CorpusReader(std::move(lines), chosen, !format, form);
}

absl::StatusOr<std::optional<Record>> CorpusReader::Next() {
  if (format_ == CorpusFormat::kConllu) return ReadConlluSentence(lines_, form_);
  EMBANK_ASSIGN_OR_RETURN(const std::optional<std::string_view> line, lines_.Next());
  if (!line) return std::nullopt;
  if (guessed_ && line->starts_with("1\t") && std::ranges::count(*line, '\t') == 9) {
    return lines_.Error(
        "this looks like CoNLL-U. Say which it is with --format conllu or --format text.");
  }
  // A blank line is a document of its own, and so parts the two around it.
  const bool is_blank = absl::StripAsciiWhitespace(*line).empty();
  return Record{.input = TextAs(form_, *line),
                .line = lines_.line(),
                .starts_document = std::exchange(follows_blank_line_, is_blank) || is_blank};
}

Input TextAs(InputForm form, std::string_view text) {
  if (form == InputForm::kText) return std::string(text);
  Words words = absl::StrSplit(text, absl::ByAsciiWhitespace(), absl::SkipEmpty());
  return words;
}

}  // namespace embank
