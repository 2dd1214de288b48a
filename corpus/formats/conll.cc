#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "base/text.h"
#include "corpus/formats/formats.h"

namespace embank {
namespace {

using LineFields = std::vector<std::string_view>;

struct Columns {
  bool has_tabs = false;
  size_t count = 1;  // What most lines have.
  size_t word = 0;
  std::vector<size_t> kept;
  bool is_word_stated = false;
  bool is_numbered = false;  // Some files number each sentence's words in their first column.

  LineFields Split(std::string_view line) const {
    if (!has_tabs || !absl::StrContains(line, '\t'))
      return absl::StrSplit(line, absl::ByAnyChar(" \t"), absl::SkipEmpty());
    return absl::StrSplit(line, '\t');
  }

  // For a line before a sentence's first word. "#rain" and "#" can be words.
  bool IsComment(std::string_view line) const {
    if (line.starts_with("# newdoc") || (is_numbered && line.starts_with('#'))) return true;
    if (!line.starts_with("# ") || IsBlank(line.substr(1))) return false;
    return has_tabs || Split(line).size() != count || absl::StrContains(line, " = ");
  }
};

Columns LearnColumns(std::vector<std::string_view> lines) {
  const bool begins_document = !lines.empty() && lines.front().starts_with("#begin document");
  std::erase_if(lines, [](std::string_view line) {
    return line.starts_with('#') || line.starts_with("-DOCSTART-");
  });
  const auto has_tab = [](std::string_view line) { return absl::StrContains(line, '\t'); };
  Columns columns{.has_tabs = std::ranges::count_if(lines, has_tab) * 2 > std::ssize(lines)};
  std::map<size_t, size_t> tally;
  bool only_counts = true;
  bool rises = false;
  for (int last = 0; const std::string_view line : lines) {
    const LineFields fields = columns.Split(line);
    if (++tally[fields.size()] > tally[columns.count]) columns.count = fields.size();
    int number = 0;
    only_counts &= absl::SimpleAtoi(fields.front(), &number) && (number <= 1 || number == last + 1);
    rises |= number > 1;
    last = number;
  }
  columns.is_numbered = only_counts && rises && columns.count > 1;
  if (columns.is_numbered) columns.word = 1;
  // CoNLL-2012, whose sentences differ in their number of columns.
  if (begins_document && columns.count > 3) {
    columns.word = 3;
    columns.is_word_stated = true;
  }
  return columns;
}

// A CR within the first of several columns is part of a word. Any other might end a line.
bool MayBeSeveralLines(std::string_view line) {
  const size_t last_cr = line.rfind('\r');
  const size_t first_gap = line.find_first_of(" \t");
  return last_cr != std::string_view::npos && !IsBlank(line) &&
         (first_gap < last_cr || first_gap == std::string_view::npos);
}

class ConllReader final : public TextRecordReader {
 public:
  ConllReader(TextStream text, Columns columns)
      : TextRecordReader(std::move(text)), columns_(std::move(columns)) {}

  absl::StatusOr<std::optional<Record>> Next() override {
    Record record;
    Words words;
    absl::Status status;
    for (size_t bytes = 0;;) {
      const int64_t number = text_.line();
      EMBANK_ASSIGN_OR_RETURN(const std::optional<std::string_view> read, text_.NextLine());
      const std::string_view line = read.value_or("");
      if (MayBeSeveralLines(line)) {
        return Invalid(Location(number),
                       ": the line has a CR within it. Remove that, or make it an LF if it ends a "
                       "line.");
      }
      const bool is_border = line.starts_with("-DOCSTART-") ||
                             line.starts_with("#begin document") ||
                             line.starts_with("#end document");
      if (is_border || IsBlank(line)) {
        follows_border_ |= is_border;
        if (record.line > 0) break;
        if (!read) return std::nullopt;
      } else if (record.line == 0 && columns_.IsComment(line)) {
        follows_border_ |= line.starts_with("# newdoc");
      } else if (status.ok()) {
        if (record.line == 0)
          record = {.line = number, .starts_document = std::exchange(follows_border_, false)};
        status = AddWord(line, words, record.kept);
        if (status.ok()) bytes += words.back().size() + 1;
        if (bytes > kMaxInputBytes) {
          status = Invalid("the sentence is longer than the limit of ", FormatBytes(kMaxInputBytes),
                           ". Sentences need a blank line between them.");
        }
        if (!status.ok()) record.line = number;
      }
    }
    record.input = status.ok() ? absl::StatusOr<Input>(std::move(words)) : status;
    return record;
  }

 private:
  absl::Status AddWord(std::string_view line, Words& words, std::vector<Field>& kept) const {
    EMBANK_RETURN_IF_ERROR(text_.CheckText(line));
    LineFields fields = columns_.Split(line);
    // Corpora of Chinese characters have spaces as words.
    if (line.starts_with(' ') && fields.size() + 1 == columns_.count)
      fields.insert(fields.begin(), " ");
    if (fields.size() <= columns_.word)
      return Invalid("the line has no column ", columns_.word + 1, ".");
    const bool by_spaces = !columns_.has_tabs || !absl::StrContains(line, '\t');
    if (by_spaces && fields.size() > columns_.count && !columns_.is_word_stated) {
      return Invalid("the line has ", fields.size(), " columns and most have ", columns_.count,
                     ". If its word has a space, separate columns by tabs; if not, pass --column ",
                     columns_.word + 1, ".");
    }
    kept.resize(columns_.kept.size(), {.is_list = true});
    for (size_t index = 0; const size_t column : columns_.kept) {
      if (fields.size() <= column) return Invalid("the line has no column ", column + 1, ".");
      const std::string_view item = absl::StripAsciiWhitespace(fields[column]);
      kept[index++].Add(item.empty() ? Field::Kind::kText : Field::Kind::kUntyped,
                        std::string(item));
    }
    const std::string_view word = fields[columns_.word];
    words.emplace_back(IsBlank(word) ? word : absl::StripAsciiWhitespace(word));
    return absl::OkStatus();
  }

  const Columns columns_;
  bool follows_border_ = false;
};

}  // namespace

OpenedReader OpenConll(TextStream text, const ReadOptions& options) {
  EMBANK_ASSIGN_OR_RETURN(const std::vector<std::string_view> sample,
                          text.SampleLines(kSampleBytes));
  Columns columns = LearnColumns(sample);
  if (options.columns.empty()) {
    if (std::ranges::any_of(sample, StartsConlluSentence))
      return OpenConllu(std::move(text), options);
  } else {
    size_t number = 0;
    if (options.columns.size() > 1 || !absl::SimpleAtoi(options.columns[0], &number) || number == 0)
      return Invalid(text.name(),
                     ": CoNLL columns have no names. Give --column one number, from 1.");
    columns.word = number - 1;
    columns.is_word_stated = true;
  }
  for (const std::string& name : options.kept) {
    size_t number = 0;
    if (!absl::SimpleAtoi(name, &number) || number == 0) {
      return Invalid(text.name(), ": CoNLL columns have no names. Give --keep a number, from 1, ",
                     "as in --keep tags=2.");
    }
    columns.kept.push_back(number - 1);
  }
  return std::make_unique<ConllReader>(std::move(text), std::move(columns));
}

}  // namespace embank
