#include "storage/datasets/view_inputs.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/strings/numbers.h"
#include "base/status.h"
#include "base/text.h"

namespace embank {
namespace {

// As in `embank encode`. It bounds the walk over rows that have no words.
constexpr int64_t kMostNeighbours = 1 << 16;

bool SplitsTexts(const Dataset& dataset, const InputRule& rule) {
  return rule.is_word_level || (rule.context > 0 && dataset.header().has_documents);
}

// With the context that the row has of its own. Empty for a pair or token ids.
WordsInContext TakeSentence(DatasetRow& row) {
  if (auto* sentence = std::get_if<WordsInContext>(&row.input)) return std::move(*sentence);
  if (auto* words = std::get_if<Words>(&row.input)) return {.words = std::move(*words)};
  const auto* text = std::get_if<std::string>(&row.input);
  if (text == nullptr) return {};
  return {.words = row.words.empty() ? SplitAtSpaces(*text) : std::move(row.words)};
}

template <typename Iterator>
void MoveUpTo(size_t most, Iterator first, Iterator last, Words& into) {
  for (; first != last && into.size() < most; ++first) into.push_back(std::move(*first));
}

// A run of rows that continue each other has its further context in its first and its last.
absl::StatusOr<Words> LeftContext(const Dataset& dataset, int64_t position, Words own,
                                  bool continues, size_t context) {
  Words nearest_first;
  for (int64_t at = position - 1;
       continues && at >= 0 && nearest_first.size() < context && position - at < kMostNeighbours;
       --at) {
    EMBANK_ASSIGN_OR_RETURN(DatasetRow row, dataset.ReadRow(at));
    WordsInContext earlier = TakeSentence(row);
    MoveUpTo(context, earlier.words.rbegin(), earlier.words.rend(), nearest_first);
    own = std::move(earlier.left);
    continues = row.continues_document;
  }
  MoveUpTo(context, own.rbegin(), own.rend(), nearest_first);
  std::ranges::reverse(nearest_first);
  return nearest_first;
}

absl::StatusOr<Words> RightContext(const Dataset& dataset, int64_t position, Words own,
                                   size_t context) {
  Words right;
  for (int64_t at = position + 1;
       at < dataset.rows() && right.size() < context && at - position < kMostNeighbours; ++at) {
    EMBANK_ASSIGN_OR_RETURN(DatasetRow row, dataset.ReadRow(at));
    if (!row.continues_document) break;
    WordsInContext later = TakeSentence(row);
    MoveUpTo(context, later.words.begin(), later.words.end(), right);
    own = std::move(later.right);
  }
  MoveUpTo(context, own.begin(), own.end(), right);
  return right;
}

}  // namespace

InputRule InputRule::Of(const View& view) {
  return {.is_word_level = view.format.level == Level::kWord, .context = view.context};
}

InputRule InputRule::Of(std::string_view canonical_text) {
  const ViewLines lines = ParseCanonicalText(canonical_text);
  const std::string context = ValueOf(lines, "context");
  InputRule rule{.is_word_level = ValueOf(lines, "level") == Name(Level::kWord)};
  if (!absl::SimpleAtoi(context == "fill" ? ValueOf(lines, "max_tokens") : context, &rule.context))
    rule.context = 0;
  return rule;
}

absl::Status CheckContext(const Dataset& dataset, const InputRule& rule) {
  const int limit = dataset.header().context_limit;
  if (limit == 0 || rule.context <= limit) return absl::OkStatus();
  return Invalid("the view looks at ", rule.context, " words of context, and the data set ",
                 Quote(dataset.name()), " has kept only ", limit,
                 ". Define it from whole documents, with their sentences in order.");
}

absl::StatusOr<Input> InputAt(const Dataset& dataset, int64_t position, const InputRule& rule) {
  EMBANK_ASSIGN_OR_RETURN(DatasetRow row, dataset.ReadRow(position));
  const bool is_text = std::holds_alternative<std::string>(row.input);
  if (is_text ? !SplitsTexts(dataset, rule) : OwnWords(row.input) == nullptr)
    return std::move(row.input);
  WordsInContext sentence = TakeSentence(row);
  EMBANK_ASSIGN_OR_RETURN(sentence.left, LeftContext(dataset, position, std::move(sentence.left),
                                                     row.continues_document, rule.context));
  EMBANK_ASSIGN_OR_RETURN(sentence.right,
                          RightContext(dataset, position, std::move(sentence.right), rule.context));
  if (sentence.left.empty() && sentence.right.empty()) return std::move(sentence.words);
  return sentence;
}

absl::StatusOr<std::vector<Key>> KeysAt(const Dataset& dataset, std::span<const int64_t> positions,
                                        const InputRule& rule) {
  std::vector<Key> keys;
  keys.reserve(positions.size());
  const auto add = [&](int64_t position, const RowHead& head, std::string_view /*cells*/) {
    if (head.is_text != 0 ? !SplitsTexts(dataset, rule) : rule.context == 0) {
      keys.push_back(head.key);
    } else {
      EMBANK_ASSIGN_OR_RETURN(const Input input, InputAt(dataset, position, rule));
      keys.push_back(InputKey(input));
    }
    return absl::OkStatus();
  };
  EMBANK_RETURN_IF_ERROR(dataset.ForEachHead(positions, add));
  return keys;
}

absl::StatusOr<std::vector<Key>> SortedKeys(const Dataset& dataset, const InputRule& rule,
                                            const std::function<bool()>& stop) {
  constexpr int64_t kRowsPerStep = 4096;
  std::vector<Key> keys;
  if (!CheckContext(dataset, rule).ok()) return keys;
  keys.reserve(dataset.rows());
  for (int64_t first = 0; first < dataset.rows(); first += kRowsPerStep) {
    if (stop && stop()) return absl::CancelledError("it was stopped midway");
    std::vector<int64_t> positions(std::min(kRowsPerStep, dataset.rows() - first));
    std::iota(positions.begin(), positions.end(), first);
    EMBANK_ASSIGN_OR_RETURN(const std::vector<Key> step, KeysAt(dataset, positions, rule));
    keys.insert(keys.end(), step.begin(), step.end());
  }
  std::ranges::sort(keys, kKeyOrder);
  return keys;
}

}  // namespace embank
