#include "corpus/formats/columns.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "base/text.h"

namespace embank {
namespace {

constexpr std::array<std::array<std::string_view, 2>, 7> kObviousPairs = {
    {{"sentence1", "sentence2"},
     {"sentence_1", "sentence_2"},
     {"text1", "text2"},
     {"text_a", "text_b"},
     {"premise", "hypothesis"},
     {"question1", "question2"},
     {"question", "sentence"}}};
constexpr std::array<std::string_view, 6> kObvious = {"text",   "sentence", "text_a",
                                                      "tokens", "words",    "content"};

std::vector<size_t> Matches(std::span<const std::string> names, std::string_view wanted) {
  std::vector<size_t> exact;
  std::vector<size_t> loose;
  for (size_t i = 0; i < names.size(); ++i) {
    if (names[i] == wanted) exact.push_back(i);
    if (absl::EqualsIgnoreCase(absl::StripAsciiWhitespace(names[i]), wanted)) loose.push_back(i);
  }
  return exact.empty() ? loose : exact;
}

absl::Status NoColumn(std::span<const std::string> names, std::string_view wanted,
                      std::string_view flag) {
  constexpr size_t kMostListed = 20;
  const auto append = [](std::string* out, const std::string& name) {
    const std::string quoted = Quote(name);
    out->append(quoted, 1, quoted.size() - 2);
  };
  return absl::NotFoundError(absl::StrCat(
      "has no column ", Quote(wanted),
      " (it has: ", absl::StrJoin(names.first(std::min(names.size(), kMostListed)), ", ", append),
      names.size() > kMostListed ? ", ..." : "", "). Pick one with ", flag, "."));
}

absl::StatusOr<std::vector<size_t>> FindObvious(std::span<const std::string> names) {
  for (const auto& [first, second] : kObviousPairs) {
    const std::vector<size_t> firsts = Matches(names, first);
    const std::vector<size_t> seconds = Matches(names, second);
    if (firsts.size() == 1 && seconds.size() == 1) return std::vector{firsts[0], seconds[0]};
  }
  std::vector<size_t> found;
  for (const std::string_view name : kObvious)
    std::ranges::copy(Matches(names, name), std::back_inserter(found));
  if (found.empty()) return NoColumn(names, "text", "--column");
  if (found.size() == 1) return found;
  return Invalid("has both ", Quote(names[found[0]]), " and ", Quote(names[found[1]]),
                 ". Pick one with --column.");
}

absl::StatusOr<std::vector<Field>> PickTexts(std::span<const absl::StatusOr<std::string>> values,
                                             std::span<const size_t> positions) {
  std::vector<Field> fields;
  for (const size_t position : positions) {
    EMBANK_ASSIGN_OR_RETURN(std::string text, values[position]);
    fields.emplace_back().Add(Field::Kind::kText, std::move(text));
  }
  return fields;
}

}  // namespace

absl::StatusOr<std::vector<size_t>> FindColumns(std::span<const std::string> names,
                                                std::span<const std::string> wanted,
                                                std::string_view flag) {
  if (wanted.empty()) return FindObvious(names);
  std::vector<size_t> found;
  for (const std::string& name : wanted) {
    const std::vector<size_t> matches = Matches(names, name);
    if (matches.empty()) return NoColumn(names, name, flag);
    if (matches.size() > 1) return Invalid("has two columns named ", Quote(name), ". Rename one.");
    found.push_back(matches[0]);
  }
  return found;
}

absl::StatusOr<std::vector<size_t>> FindInputColumns(std::span<const std::string> names,
                                                     const ReadOptions& options) {
  return FindColumns(names, options.columns, options.pattern ? "--template" : "--column");
}

absl::StatusOr<std::vector<size_t>> FindKeptColumns(std::span<const std::string> names,
                                                    const ReadOptions& options) {
  return options.kept.empty() ? std::vector<size_t>() : FindColumns(names, options.kept, "--keep");
}

absl::StatusOr<FixedFields> FixedFields::Find(std::string_view file,
                                              const std::vector<std::string>& names,
                                              const ReadOptions& options) {
  FixedFields fields;
  const auto inputs = options.columns.empty() ? fields.inputs_ : FindInputColumns(names, options);
  if (!inputs.ok()) return Invalid(file, " ", inputs.status().message());
  const auto kept = FindKeptColumns(names, options);
  if (!kept.ok()) return Invalid(file, " ", kept.status().message());
  fields.inputs_ = *inputs;
  fields.kept_ = *kept;
  fields.pattern_ = options.pattern;
  return fields;
}

void FixedFields::Fill(const std::vector<absl::StatusOr<std::string>>& values,
                       Record& record) const {
  record.input = [&]() -> absl::StatusOr<Input> {
    EMBANK_ASSIGN_OR_RETURN(record.kept, PickTexts(values, kept_));
    EMBANK_ASSIGN_OR_RETURN(std::vector<Field> fields, PickTexts(values, inputs_));
    if (pattern_) return pattern_->Fill(fields);
    std::vector<Input> texts;
    texts.reserve(fields.size());
    for (Field& field : fields) texts.emplace_back(std::move(field.items.front()));
    return JoinFields(std::move(texts));
  }();
}

absl::StatusOr<Input> JoinFields(std::vector<Input> fields) {
  if (fields.size() == 1) return std::move(fields[0]);
  auto* first = std::get_if<std::string>(&fields.at(0));
  auto* second = std::get_if<std::string>(&fields.at(1));
  if (first == nullptr || second == nullptr) return Invalid("a pair takes two texts, and no list.");
  return TextPair{std::move(*first), std::move(*second)};
}

absl::Status NotText(std::string_view column, std::string_view what) {
  return Invalid(column.empty() ? "the record" : Quote(column), " is ", what,
                 ", and must be a text or a list of words.");
}

absl::Status NotAValue(std::string_view column, std::string_view what) {
  return Invalid(Quote(column), " is ", what,
                 ", and must be a text, a number, true, false, or a list of those.");
}

}  // namespace embank
