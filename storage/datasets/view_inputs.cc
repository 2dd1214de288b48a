#include "storage/datasets/view_inputs.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/container/node_hash_map.h"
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
void CopyUpTo(size_t most, Iterator first, const Iterator& last, Words& into) {
  for (; first != last && into.size() < most; ++first) into.push_back(*first);
}

// Gives rows their context. It keeps the rows that it has split, since neighbours share them.
class ContextReader {
 public:
  ContextReader(const Dataset& dataset, const InputRule& rule)
      : dataset_(dataset), rule_(rule), context_(rule.context) {}

  absl::StatusOr<Input> InputAt(int64_t position) {
    EMBANK_ASSIGN_OR_RETURN(DatasetRow row, dataset_.ReadRow(position));
    const bool is_text = std::holds_alternative<std::string>(row.input);
    if (is_text ? !SplitsTexts(dataset_, rule_) : OwnWords(row.input) == nullptr)
      return std::move(row.input);
    if (kept_words_ > kMostKeptWords) {
      rows_.clear();
      kept_words_ = 0;
    }
    WordsInContext sentence = TakeSentence(row);
    const bool is_blank = sentence == WordsInContext();
    // Blank rows in a run have the same context, which would take quadratic time to find anew.
    if (is_blank && row.continues_document && position == after_blank_) {
      ++after_blank_;
      return blank_;
    }
    is_walk_long_ = false;
    EMBANK_ASSIGN_OR_RETURN(sentence.left, Left(position, sentence.left, row.continues_document));
    EMBANK_ASSIGN_OR_RETURN(sentence.right, Right(position, sentence.right));
    Input input = sentence.left.empty() && sentence.right.empty() ? Input(std::move(sentence.words))
                                                                  : Input(std::move(sentence));
    after_blank_ = is_blank && !is_walk_long_ && has_no_own_context_ ? position + 1 : -1;
    if (after_blank_ >= 0) blank_ = input;
    return input;
  }

 private:
  static constexpr size_t kMostKeptWords = 1 << 18;

  struct Row {
    WordsInContext sentence;
    bool continues_document = false;
  };

  absl::StatusOr<const Row*> RowAt(int64_t position) {
    if (const auto found = rows_.find(position); found != rows_.end()) return &found->second;
    EMBANK_ASSIGN_OR_RETURN(DatasetRow read, dataset_.ReadRow(position));
    Row& row = rows_[position] = {TakeSentence(read), read.continues_document};
    const size_t own_context = row.sentence.left.size() + row.sentence.right.size();
    kept_words_ += 1 + row.sentence.words.size() + own_context;
    has_no_own_context_ &= own_context == 0;
    return &row;
  }

  bool MayWalk(int64_t distance) {
    is_walk_long_ |= distance >= kMostNeighbours / 2;
    return distance < kMostNeighbours;
  }

  // A run of rows that continue each other has its further context in its first and its last.
  absl::StatusOr<Words> Left(int64_t position, const Words& own, bool continues) {
    Words nearest_first;
    const Words* further = &own;
    for (int64_t at = position - 1; continues && at >= 0 && nearest_first.size() < context_; --at) {
      if (!MayWalk(position - at)) break;
      EMBANK_ASSIGN_OR_RETURN(const Row* earlier, RowAt(at));
      const Words& words = earlier->sentence.words;
      CopyUpTo(context_, words.rbegin(), words.rend(), nearest_first);
      further = &earlier->sentence.left;
      continues = earlier->continues_document;
    }
    CopyUpTo(context_, further->rbegin(), further->rend(), nearest_first);
    std::ranges::reverse(nearest_first);
    return nearest_first;
  }

  absl::StatusOr<Words> Right(int64_t position, const Words& own) {
    Words right;
    const Words* further = &own;
    for (int64_t at = position + 1; at < dataset_.rows() && right.size() < context_; ++at) {
      if (!MayWalk(at - position)) break;
      EMBANK_ASSIGN_OR_RETURN(const Row* later, RowAt(at));
      if (!later->continues_document) break;
      CopyUpTo(context_, later->sentence.words.begin(), later->sentence.words.end(), right);
      further = &later->sentence.right;
    }
    CopyUpTo(context_, further->begin(), further->end(), right);
    return right;
  }

  const Dataset& dataset_;
  const InputRule rule_;
  const size_t context_;
  absl::node_hash_map<int64_t, Row> rows_;
  size_t kept_words_ = 0;
  bool has_no_own_context_ = true;
  // Whether a walk came so near to kMostNeighbours that another of its run might reach that.
  bool is_walk_long_ = false;
  Input blank_;
  int64_t after_blank_ = -1;
};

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
  return ContextReader(dataset, rule).InputAt(position);
}

absl::StatusOr<std::vector<Key>> KeysAt(const Dataset& dataset, std::span<const int64_t> positions,
                                        const InputRule& rule) {
  std::vector<Key> keys;
  keys.reserve(positions.size());
  ContextReader reader(dataset, rule);
  const auto add = [&](int64_t position, const RowHead& head, std::string_view /*cells*/) {
    if (head.is_text != 0 ? !SplitsTexts(dataset, rule) : rule.context == 0) {
      keys.push_back(head.key);
    } else {
      EMBANK_ASSIGN_OR_RETURN(const Input input, reader.InputAt(position));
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
