#include <algorithm>
#include <span>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "base/status.h"
#include "corpus/formats/columns.h"
#include "corpus/formats/csv_rows.h"
#include "corpus/formats/formats.h"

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
    if (absl::StrContains(*line, '\r')) lines_with_cr_.Add(record.line);
    const absl::Status status = text_.CheckText(*line);
    record.input = status.ok() ? absl::StatusOr<Input>(std::string(*line)) : status;
    if (!is_blank) return record;
    EMBANK_ASSIGN_OR_RETURN(const bool is_at_end, text_.HasOnlyBlankLinesLeft());
    if (is_at_end) {
      first_trailing_line_ = record.line;
      return std::nullopt;
    }
    blank_lines_.Add(record.line);
    return record;
  }

  bool is_plain_text() const override { return true; }

  std::vector<std::string> Warnings() const override {
    std::vector<std::string> warnings;
    Warn(blank_lines_, "blank lines count as inputs, so that inputs match lines.", warnings);
    Warn(lines_with_cr_, "lines with a CR within them are one input each, as for wc -l.", warnings);
    if (first_trailing_line_ > 0) {
      warnings.push_back(absl::StrCat("blank lines at the end are no inputs. They start at ",
                                      Location(first_trailing_line_), "."));
    }
    return warnings;
  }

 private:
  bool follows_blank_line_ = false;
  Tally blank_lines_;
  Tally lines_with_cr_;
  int64_t first_trailing_line_ = 0;
};

bool IsWordWithTag(std::string_view line) {
  const size_t gap = line.find_last_of(" \t");
  const std::string_view tag = line.substr(gap + 1);
  return gap != std::string_view::npos &&
         (tag == "O" || (tag.size() > 2 && tag[1] == '-' && absl::StrContains("BIEMSLU", tag[0])));
}

// Whether the first line names columns, one of them an obvious one, and the second has some too.
bool IsTable(std::span<const std::string_view> lines, char separator) {
  CsvRow header({.separator = separator});
  header.AddLine(lines[0]);
  const auto is_prose = [](const std::string& field) { return field.starts_with(' '); };
  return lines.size() > 1 && absl::StrContains(lines[1], separator) && header.fields().size() > 1 &&
         std::ranges::none_of(header.fields(), is_prose) && FindColumns(header.fields(), {}).ok();
}

std::optional<CorpusFormat> JsonResemblance(std::span<const std::string_view> lines) {
  std::string start;
  for (const std::string_view line : lines.first(std::min<size_t>(lines.size(), 3)))
    std::ranges::remove_copy_if(line, std::back_inserter(start), absl::ascii_isspace);
  const std::string_view first = absl::StripAsciiWhitespace(lines[0]);
  if (start.starts_with("{\"") && absl::StrContains(start, "\":"))
    return first.size() > 1 ? CorpusFormat::kJsonLines : CorpusFormat::kJson;
  if (start.starts_with("[{\"") || start.starts_with("[[\"")) return CorpusFormat::kJson;
  if (start.starts_with("[\"") &&
      (first == "[" || first.ends_with("\",") || first.ends_with("\"]")))
    return CorpusFormat::kJson;
  return std::nullopt;
}

// Taggers' corpora are often named train.txt, and standard input has no name.
std::optional<CorpusFormat> Resemblance(std::span<const std::string_view> lines) {
  if (lines.empty()) return std::nullopt;
  if (std::ranges::any_of(lines, StartsConlluSentence)) return CorpusFormat::kConllu;
  if (lines[0].starts_with("-DOCSTART-") ||
      (lines.size() > 2 && std::ranges::count_if(lines, IsWordWithTag) * 4 > std::ssize(lines) * 3))
    return CorpusFormat::kConll;
  if (IsTable(lines, '\t')) return CorpusFormat::kTsv;
  if (IsTable(lines, ',') || IsTable(lines, ';')) return CorpusFormat::kCsv;
  return JsonResemblance(lines);
}

}  // namespace

OpenedReader OpenPlainText(TextStream text, const ReadOptions& options) {
  if (!options.format) {
    EMBANK_ASSIGN_OR_RETURN(const std::vector<std::string_view> sample, text.SampleLines(1));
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
