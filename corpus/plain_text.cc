#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "corpus/formats.h"

namespace embank {
namespace {

class PlainTextReader final : public TextRecordReader {
 public:
  using TextRecordReader::TextRecordReader;

  absl::StatusOr<std::optional<Record>> Next() override {
    Record record{.line = text_.line()};
    EMBANK_ASSIGN_OR_RETURN(const std::optional<std::string_view> line, text_.NextLine());
    if (!line) return std::nullopt;
    // A blank line is a document of its own, and so parts the two around it.
    const bool is_blank = IsBlank(*line);
    record.starts_document = std::exchange(follows_blank_line_, is_blank) || is_blank;
    if (is_blank && blank_lines_++ == 0) first_blank_line_ = record.line;
    const absl::Status status = text_.CheckText(*line);
    record.input = status.ok() ? absl::StatusOr<Input>(std::string(*line)) : status;
    return record;
  }

  std::vector<std::string> Warnings() const override {
    if (blank_lines_ == 0) return {};
    return {absl::StrCat("blank lines count as inputs, so that inputs match lines. There are ",
                         blank_lines_, ", the first at ", Location(first_blank_line_), ".")};
  }

 private:
  bool follows_blank_line_ = false;
  int64_t blank_lines_ = 0;
  int64_t first_blank_line_ = 0;
};

bool IsWordWithTag(std::string_view line) {
  const size_t gap = line.find_last_of(" \t");
  const std::string_view tag = line.substr(gap + 1);
  return gap != std::string_view::npos &&
         (tag == "O" || (tag.size() > 2 && tag[1] == '-' && absl::StrContains("BIEMSLU", tag[0])));
}

// Taggers' corpora are often named train.txt, and standard input has no name.
std::optional<CorpusFormat> Resemblance(std::string_view sample) {
  const std::vector<std::string_view> lines = absl::StrSplit(sample, '\n', absl::SkipWhitespace());
  if (lines.empty()) return std::nullopt;
  if (std::ranges::any_of(lines, StartsConlluSentence)) return CorpusFormat::kConllu;
  if (lines[0].starts_with("-DOCSTART-") ||
      (lines.size() > 2 && std::ranges::count_if(lines, IsWordWithTag) * 4 > std::ssize(lines) * 3))
    return CorpusFormat::kConll;
  if (lines[0].starts_with("{\"") && absl::StrContains(lines[0], "\":"))
    return CorpusFormat::kJsonLines;
  return std::nullopt;
}

}  // namespace

OpenedReader OpenPlainText(TextStream text, const ReadOptions& options) {
  if (!options.format) {
    EMBANK_ASSIGN_OR_RETURN(const std::string_view sample, text.Peek());
    if (const std::optional<CorpusFormat> other = Resemblance(sample)) {
      return Invalid(text.Location(1), ": this looks like ", Name(*other),
                     ". Say which it is with --format ", Name(*other), " or --format text.");
    }
    if (!options.columns.empty()) {
      return Invalid(text.name(),
                     " would be read as plain text, which has no columns. Say what it "
                     "is with --format.");
    }
  }
  return std::make_unique<PlainTextReader>(std::move(text));
}

}  // namespace embank
