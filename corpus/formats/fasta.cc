#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "corpus/formats/columns.h"
#include "corpus/formats/formats.h"
#include "corpus/residues.h"
#include "corpus/text/foreign_formats.h"

namespace embank {
namespace {

// A header that was copied from a web page may have these.
constexpr std::string_view kNoBreakSpace = "\u00a0";

class FastaReader final : public TextRecordReader {
 public:
  FastaReader(TextStream text, FixedFields fields, ResidueStyle style, bool is_guess)
      : TextRecordReader(std::move(text)),
        fields_(std::move(fields)),
        style_(style),
        is_guess_(is_guess) {}

  absl::StatusOr<std::optional<Record>> Next() override {
    if (text_.line() == 1 && !next_header_) EMBANK_RETURN_IF_ERROR(FindFirstHeader());
    if (!next_header_) return std::nullopt;
    const Header header = *std::exchange(next_header_, std::nullopt);
    Record record{.line = header.line, .starts_document = true};
    ResidueChain chain(style_);
    while (true) {
      EMBANK_ASSIGN_OR_RETURN(const std::optional<std::string_view> line, NextSequenceLine());
      if (!line) break;
      // Joining files leaves this, if one lacks its last newline.
      if (absl::StrContains(*line, '>')) {
        return Invalid(Location(line_),
                       ": there is a \">\" within a sequence. If it starts a header, put it on a "
                       "line of its own.");
      }
      if (!record.input.ok()) continue;
      if (const absl::Status fault = chain.Add(*line); !fault.ok())
        record = {.input = fault, .line = line_};
    }
    if (record.input.ok()) Fill(header.text, chain, record);
    return record;
  }

  std::vector<std::string> Warnings() const override {
    std::vector<std::string> warnings;
    if (is_guess_) {
      warnings.push_back(absl::StrCat(
          text_.name(), " is read as FASTA. Say so with --format fasta, or pass --format text."));
    }
    Warn(empty_sequences_, "a header without a sequence counts as an empty input.", warnings);
    return warnings;
  }

 private:
  struct Header {
    std::string text;
    int64_t line = 0;
  };

  absl::Status FindFirstHeader() {
    EMBANK_ASSIGN_OR_RETURN(const std::optional<std::string_view> line, NextSequenceLine());
    if (!line) return absl::OkStatus();
    return Invalid(Location(line_),
                   ": this comes before the first header of FASTA. If it is a sequence, put a "
                   "line such as \">name\" above it. Otherwise start it with \";\", or pass "
                   "--format text for an input from each line.");
  }

  // Nothing at the end of the file, or at a header, which is then `next_header_`.
  absl::StatusOr<std::optional<std::string_view>> NextSequenceLine() {
    while (true) {
      line_ = text_.line();
      EMBANK_ASSIGN_OR_RETURN(const std::optional<std::string_view> whole, text_.NextLine());
      if (!whole) return std::nullopt;
      const std::string_view line = absl::StripAsciiWhitespace(*whole);
      if (absl::StrContains(line, '\r')) {
        return Invalid(
            Location(line_),
            ": there is a CR within this line. Save the file with one kind of line end.");
      }
      if (line.empty() || line.starts_with(';')) continue;
      if (!line.starts_with('>')) return line;
      next_header_ = {std::string(absl::StripAsciiWhitespace(line.substr(1))), line_};
      return std::nullopt;
    }
  }

  void Fill(std::string_view header, const ResidueChain& chain, Record& record) {
    // A header in another encoding matters only if it is used.
    const auto checked = [this](std::string_view text) -> absl::StatusOr<std::string> {
      EMBANK_RETURN_IF_ERROR(text_.CheckText(text));
      return std::string(text);
    };
    const std::string_view id =
        header.substr(0, std::min(header.find_first_of(" \t"), header.find(kNoBreakSpace)));
    const std::string_view rest = absl::StripPrefix(header.substr(id.size()), kNoBreakSpace);
    std::string sequence = chain.Text();
    if (sequence.empty()) empty_sequences_.Add(record.line);
    fields_.Fill({std::move(sequence), checked(id),
                  checked(absl::StripLeadingAsciiWhitespace(rest)), checked(header)},
                 record);
    if (record.input.ok() && fields_.takes_first_alone()) record.words = chain.EachResidue();
  }

  const FixedFields fields_;
  const ResidueStyle style_;
  const bool is_guess_;
  std::optional<Header> next_header_;
  int64_t line_ = 0;  // That was read last.
  Tally empty_sequences_;
};

bool IsFastaHeader(std::string_view line) { return line.starts_with('>'); }

}  // namespace

bool IsAllFasta(std::span<const std::string_view> lines) {
  bool has_header = false;
  bool has_sequence = false;
  for (const std::string_view line : lines) {
    if (line.starts_with(';')) continue;
    has_header |= IsFastaHeader(line);
    if (IsFastaHeader(line)) continue;
    if (!has_header || !IsSequence(line)) return false;
    has_sequence = true;
  }
  return has_sequence;
}

bool HasFastaRecord(std::span<const std::string_view> lines, size_t least_residues) {
  const auto is_record = [least_residues](std::string_view first, std::string_view second) {
    return IsFastaHeader(first) && IsSequence(second) &&
           std::cmp_greater_equal(std::ranges::count_if(second, absl::ascii_isalpha),
                                  least_residues);
  };
  return std::ranges::adjacent_find(lines, is_record) != lines.end();
}

OpenedReader OpenFasta(TextStream text, const ReadOptions& options, bool is_guess) {
  EMBANK_ASSIGN_OR_RETURN(
      FixedFields fields,
      FixedFields::Find(text.name(), {"sequence", "id", "description", "header"}, options));
  return std::make_unique<FastaReader>(std::move(text), std::move(fields),
                                       options.residues.value_or(ResidueStyle::kJoined), is_guess);
}

}  // namespace embank
