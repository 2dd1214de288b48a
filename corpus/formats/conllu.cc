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
#include "corpus/formats/columns.h"
#include "corpus/formats/formats.h"

namespace embank {
namespace {

constexpr size_t kColumnCount = 10;

// What can be kept: the columns of each word, and then the sentence's id.
std::vector<std::string> FieldNames() {
  return {"id",   "form",   "lemma", "upos", "xpos",   "feats",
          "head", "deprel", "deps",  "misc", "sent_id"};
}

class Sentence {
 public:
  // `kept` are positions in FieldNames.
  explicit Sentence(std::span<const size_t> kept) : kept_(kept) {
    for (const size_t column : kept) fields_.push_back({.is_list = column < kColumnCount});
  }

  void AddComment(std::string_view comment) {
    const std::pair<std::string_view, std::string_view> parts =
        absl::StrSplit(comment.substr(1), absl::MaxSplits('=', 1));
    const std::string_view key = absl::StripAsciiWhitespace(parts.first);
    is_announced_ |= key == "text" || key == "sent_id";
    if (key == "text") stated_text_ = absl::StripAsciiWhitespace(parts.second);
    for (size_t index = 0; key == "sent_id" && index < kept_.size(); ++index) {
      if (kept_[index] == kColumnCount)
        fields_[index].items = {std::string(absl::StripAsciiWhitespace(parts.second))};
    }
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
      return Invalid("word ", first, " stands where word ", words_.size() + 1, " should.");
    }

    if (first > spelled_through_) {
      absl::StrAppend(&spelled_text_, space_is_due_ ? " " : "", form);
      space_is_due_ = !absl::StrContains(columns.back(), "SpaceAfter=No");
      spelled_through_ = std::max(first, last);
    }
    if (is_word) AddWord(columns);
    bytes_ += form.size() + 1;
    if (bytes_ > kMaxInputBytes)
      return Invalid("the sentence is longer than the limit of ", FormatBytes(kMaxInputBytes), ".");
    return absl::OkStatus();
  }

  bool starts_document() const { return starts_document_; }
  // Whether its comments are those of a sentence, and not only of a document or the file.
  bool is_announced() const { return is_announced_; }

  void MoveTo(Record& record) && {
    record.input = std::move(stated_text_.empty() ? spelled_text_ : stated_text_);
    record.words = std::move(words_);
    record.kept = std::move(fields_);
  }

 private:
  void AddWord(std::span<const std::string_view> columns) {
    words_.emplace_back(columns[1]);
    for (size_t index = 0; index < kept_.size(); ++index) {
      const size_t column = kept_[index];
      if (column == kColumnCount) continue;
      const bool may_be_number = (column == 0 || column == 6) && !columns[column].empty();
      fields_[index].Add(may_be_number ? Field::Kind::kUntyped : Field::Kind::kText,
                         std::string(columns[column]));
    }
  }

  std::span<const size_t> kept_;
  std::vector<Field> fields_;
  Words words_;
  std::string stated_text_;
  std::string spelled_text_;
  size_t spelled_through_ = 0;  // A multiword token spells all of its words.
  bool space_is_due_ = false;
  bool starts_document_ = false;
  bool is_announced_ = false;
  size_t bytes_ = 0;
};

// Skipping a sentence that is joined to another, or cut in two, would shift all that follow.
class BorderCheck {
 public:
  absl::Status AddToken(std::string_view line) {
    const bool is_first_line = !std::exchange(has_tokens_, true);
    size_t id = 0;
    if (!absl::SimpleAtoi(line.substr(0, line.find('\t')), &id)) return absl::OkStatus();
    if (id == 1 && std::exchange(has_first_word_, true))
      return Invalid("word 1 comes again. Put a blank line between two sentences.");
    if (id > 1 && is_first_line) {
      return Invalid("a sentence starts with word ", id,
                     ". Remove the blank line above it, or restore its first words.");
    }
    return absl::OkStatus();
  }

  bool has_tokens() const { return has_tokens_; }

 private:
  bool has_tokens_ = false;
  bool has_first_word_ = false;
};

// A sentence's words are the syntactic ones: no multiword ranges and no empty nodes.
class ConlluReader final : public TextRecordReader {
 public:
  ConlluReader(TextStream text, std::vector<size_t> kept)
      : TextRecordReader(std::move(text)), kept_(std::move(kept)) {}

  absl::StatusOr<std::optional<Record>> Next() override {
    Record record;
    Sentence sentence(kept_);
    absl::Status status;
    int64_t last_comment = 0;
    for (BorderCheck borders;;) {
      const int64_t number = text_.line();
      EMBANK_ASSIGN_OR_RETURN(const std::optional<std::string_view> read, text_.NextLine());
      const std::string_view line = absl::StripAsciiWhitespace(read.value_or(""));
      if (line.empty()) {
        if (borders.has_tokens() || (!read && !status.ok())) break;
        if (sentence.is_announced()) {
          return Record{.input = Invalid("the sentence has comments, but no words."),
                        .line = last_comment,
                        .starts_document = sentence.starts_document()};
        }
        if (!read) return std::nullopt;
        continue;
      }
      const bool is_comment = line.starts_with('#');
      if (const absl::Status border = is_comment ? absl::OkStatus() : borders.AddToken(line);
          !border.ok())
        return Within(Location(number), border);
      if (is_comment) last_comment = number;
      if (!status.ok()) continue;
      status = text_.CheckText(*read);
      if (status.ok() && is_comment) sentence.AddComment(line);
      if (status.ok() && !is_comment) status = sentence.AddToken(line);
      if (!status.ok() || (record.line == 0 && !is_comment)) record.line = number;
    }
    record.starts_document = sentence.starts_document();
    if (status.ok()) {
      std::move(sentence).MoveTo(record);
    } else {
      record.input = status;
    }
    return record;
  }

 private:
  const std::vector<size_t> kept_;
};

}  // namespace

bool StartsConlluSentence(std::string_view line) {
  return line.starts_with("1\t") && std::ranges::count(line, '\t') == kColumnCount - 1;
}

OpenedReader OpenConllu(TextStream text, const ReadOptions& options) {
  absl::StatusOr<std::vector<size_t>> kept = FindKeptColumns(FieldNames(), options);
  if (!kept.ok()) return Invalid(text.name(), " ", kept.status().message());
  return std::make_unique<ConlluReader>(std::move(text), *std::move(kept));
}

}  // namespace embank
