#include "corpus/residues.h"

#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "base/status.h"
#include "base/text.h"

namespace embank {
namespace {

class ResidueReader final : public RecordReader {
 public:
  ResidueReader(std::unique_ptr<RecordReader> source, ResidueStyle style)
      : source_(std::move(source)), style_(style) {}

  absl::StatusOr<std::optional<Record>> Next() override {
    EMBANK_ASSIGN_OR_RETURN(std::optional<Record> record, source_->Next());
    if (!record || !record->input.ok()) return record;
    ResidueChain chain(style_);
    const auto* text = std::get_if<std::string>(&*record->input);
    const absl::Status status = text == nullptr
                                    ? Invalid("--residues takes one text, and no list or pair.")
                                    : chain.Add(*text);
    if (!status.ok()) return Record{.input = status, .line = record->line};
    record->input = chain.Text();
    record->words = chain.EachResidue();
    record->starts_document = true;
    return record;
  }

  std::string Location(int64_t line) const override { return source_->Location(line); }
  uint64_t position() const override { return source_->position(); }
  int64_t passed_over() const override { return source_->passed_over(); }
  std::vector<std::string> Warnings() const override { return source_->Warnings(); }

 private:
  const std::unique_ptr<RecordReader> source_;
  const ResidueStyle style_;
};

}  // namespace

absl::Status ResidueChain::Add(std::string_view line) {
  for (size_t index = 0; index < line.size(); ++index) {
    const char letter = absl::ascii_toupper(line[index]);
    if (absl::ascii_isspace(letter)) continue;
    if (!absl::ascii_isupper(letter) && !absl::StrContains("*-.", letter)) {
      return Invalid("a sequence has only letters, gaps and stops, and this one goes on with ",
                     Quote(line.substr(index)), ".");
    }
    if (letters_.size() == kMaxInputBytes)
      return Invalid("it has more than ", kMaxInputBytes, " residues. Cut it into parts.");
    const bool is_rare = style_ == ResidueStyle::kProtTrans && absl::StrContains("UZOB", letter);
    letters_ += is_rare ? 'X' : letter;
  }
  return absl::OkStatus();
}

std::string_view ResidueChain::WithoutLastStops() const {
  return std::string_view(letters_).substr(0, letters_.find_last_not_of('*') + 1);
}

std::string ResidueChain::Text() const {
  std::string text;
  for (const char letter : WithoutLastStops()) {
    if (style_ != ResidueStyle::kJoined && !text.empty()) text += ' ';
    text += letter;
  }
  return text;
}

Words ResidueChain::EachResidue() const {
  Words words;
  words.reserve(letters_.size());
  for (const char letter : WithoutLastStops()) words.emplace_back(1, letter);
  return words;
}

std::unique_ptr<RecordReader> ReadAsResidues(std::unique_ptr<RecordReader> reader,
                                             ResidueStyle style) {
  return std::make_unique<ResidueReader>(std::move(reader), style);
}

}  // namespace embank
