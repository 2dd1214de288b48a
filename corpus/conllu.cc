#include "corpus/conllu.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "base/text.h"

namespace embank {
namespace {

constexpr size_t kColumnCount = 10;

class Sentence {
 public:
  void AddComment(std::string_view comment) {
    const std::pair<std::string_view, std::string_view> parts =
        absl::StrSplit(comment.substr(1), absl::MaxSplits('=', 1));
    const std::string_view key = absl::StripAsciiWhitespace(parts.first);
    if (key == "text") stated_text_ = absl::StripAsciiWhitespace(parts.second);
    if (key == "newdoc" || key == "newdoc id" || key == "newdoc_id") starts_document_ = true;
  }

  absl::Status AddToken(std::string_view line) {
    const std::vector<std::string_view> columns = absl::StrSplit(line, '\t');
    if (columns.size() != kColumnCount) {
      return Invalid("a CoNLL-U line has ", kColumnCount,
                     " columns separated by tabs, and this one has ", columns.size(), ".");
    }
    const std::string_view id = columns[0];
    const std::string_view form = columns[1];
    const size_t mark = id.find_first_of("-.");
    size_t first = 0;
    size_t last = 0;
    if (!absl::SimpleAtoi(id.substr(0, mark), &first) ||
        (mark != std::string_view::npos && !absl::SimpleAtoi(id.substr(mark + 1), &last))) {
      return Invalid(Quote(id), " is not a CoNLL-U word id.");
    }
    const bool is_word = mark == std::string_view::npos;
    if (!is_word && id[mark] == '.') return absl::OkStatus();
    if (first != words_.size() + 1) {
      return Invalid("word ", first, " stands where word ", words_.size() + 1,
                     " should. A line is missing, or the blank line between two sentences.");
    }

    if (first > spelled_through_) {
      absl::StrAppend(&spelled_text_, space_is_due_ ? " " : "", form);
      space_is_due_ = !absl::StrContains(columns.back(), "SpaceAfter=No");
      spelled_through_ = std::max(first, last);
    }
    if (is_word) words_.emplace_back(form);
    bytes_ += form.size() + 1;
    if (bytes_ > kMaxInputBytes)
      return Invalid("the sentence is longer than the limit of ", FormatBytes(kMaxInputBytes), ".");
    return absl::OkStatus();
  }

  bool has_words() const { return !words_.empty(); }

  Record Take(InputForm form, int64_t line) && {
    Record record{.input = std::move(words_), .line = line, .starts_document = starts_document_};
    if (form == InputForm::kText)
      record.input = std::move(stated_text_.empty() ? spelled_text_ : stated_text_);
    return record;
  }

 private:
  Words words_;
  std::string stated_text_;
  std::string spelled_text_;
  size_t spelled_through_ = 0;  // A multiword token spells all of its words.
  bool space_is_due_ = false;
  bool starts_document_ = false;
  size_t bytes_ = 0;
};

}  // namespace

absl::StatusOr<std::optional<Record>> ReadConlluSentence(LineReader& lines, InputForm form) {
  Sentence sentence;
  int64_t first_line = 0;
  while (true) {
    EMBANK_ASSIGN_OR_RETURN(const std::optional<std::string_view> read, lines.Next());
    const std::string_view line = absl::StripAsciiWhitespace(read.value_or(""));
    if (line.empty()) {
      if (sentence.has_words()) return std::move(sentence).Take(form, first_line);
      if (!read) return std::nullopt;
    } else if (line.starts_with('#')) {
      sentence.AddComment(line);
    } else {
      if (first_line == 0) first_line = lines.line();
      if (const absl::Status status = sentence.AddToken(line); !status.ok())
        return lines.Error(status.message());
    }
  }
}

}  // namespace embank
