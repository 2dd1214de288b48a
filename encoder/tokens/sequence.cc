#include "encoder/tokens/sequence.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "base/status.h"

namespace embank {
namespace {

// Positions in an input's content.
struct Span {
  size_t begin = 0;
  size_t end = 0;

  size_t size() const { return end - begin; }
  bool Contains(size_t position) const { return begin <= position && position < end; }
};

// Finds the sentence between its context, and numbers words from its first.
Span FindOwnTokens(std::vector<Token>& content, const Input& input) {
  const auto* sentence = std::get_if<WordsInContext>(&input);
  if (sentence == nullptr) return {0, content.size()};
  for (Token& token : content) token.word -= static_cast<int32_t>(sentence->left.size());
  const auto start_of = [&content](size_t word) -> size_t {
    return std::ranges::lower_bound(content, static_cast<int32_t>(word), {}, &Token::word) -
           content.begin();
  };
  return {start_of(0), start_of(sentence->words.size())};
}

// The shorter of two gets up to half of the room, and the other the rest. This is both
// transformers' "longest_first" for a pair, and how ACE fills a window with context.
std::array<size_t, 2> ShareRoom(std::array<size_t, 2> lengths, size_t room) {
  size_t& shorter = lengths[lengths[0] > lengths[1] ? 1 : 0];
  size_t& longer = lengths[lengths[0] > lengths[1] ? 0 : 1];
  shorter = std::min(shorter, room / 2);
  longer = std::min(longer, room - shorter);
  return lengths;
}

Span FitContext(std::vector<Token>& content, Span own, size_t capacity) {
  const auto [right, left] =
      ShareRoom({content.size() - own.end, own.begin}, capacity - std::min(capacity, own.size()));
  content.resize(own.end + right);
  content.erase(content.begin(), content.begin() + static_cast<ptrdiff_t>(own.begin - left));
  return {left, left + own.size()};
}

absl::Status Truncate(std::vector<Token>& content, size_t capacity, bool from_left) {
  const auto count = [&content](int32_t text) -> size_t {
    return std::ranges::count(content, text, &Token::text);
  };
  if (count(-1) > capacity) return Invalid("max_tokens leaves no room for a pair of texts.");
  std::array<size_t, 2> allowed = ShareRoom({count(0), count(1)}, capacity - count(-1));
  if (from_left) std::ranges::reverse(content);
  std::erase_if(content, [&allowed](const Token& token) {
    if (token.text < 0) return false;
    size_t& left = allowed.at(token.text);
    return std::exchange(left, left - std::min<size_t>(left, 1)) == 0;
  });
  if (from_left) std::ranges::reverse(content);
  return absl::OkStatus();
}

// As flair does: each window gives the tokens up to the middle of its overlaps.
void CutWindows(const Tokenized& tokenized, Span own, size_t capacity, size_t stride,
                Sequence& sequence) {
  const size_t overlap = std::min(stride, capacity - 1);
  const size_t step = capacity - overlap;
  sequence.tokens.reserve(tokenized.FrameSize() + own.size());
  for (size_t start = 0, end = 0; start == 0 || end < tokenized.content.size(); start += step) {
    end = std::min(start + capacity, tokenized.content.size());
    const bool is_first = start == 0;
    const bool is_last = end == tokenized.content.size();
    const Span given = {is_first ? 0 : start + (overlap / 2),
                        is_last ? end : start + step + (overlap / 2)};

    Window window;
    for (auto* list : {&window.ids, &window.type_ids, &window.kept})
      list->reserve(tokenized.FrameSize() + end - start);
    const auto add = [&](const Token& token, bool is_kept) {
      if (is_kept) {
        window.kept.push_back(static_cast<int32_t>(window.ids.size()));
        sequence.tokens.push_back(token);
      }
      window.ids.push_back(token.id);
      window.type_ids.push_back(token.type_id);
    };
    for (const Token& token : tokenized.opening) add(token, is_first);
    for (size_t i = start; i < end; ++i)
      add(tokenized.content[i], given.Contains(i) && own.Contains(i));
    for (const Token& token : tokenized.closing) add(token, is_last);
    if (!window.kept.empty()) sequence.windows.push_back(std::move(window));
  }
}

absl::Status TooLong(size_t tokens, std::string_view what, size_t limit, std::string_view remedy) {
  return absl::OutOfRangeError(
      absl::StrCat("it has ", tokens, " tokens, and ", what, " at most ", limit, ". ", remedy));
}

}  // namespace

absl::StatusOr<Sequence> MakeSequence(Tokenized tokenized, const Input& input, const View& view,
                                      bool truncate_left) {
  if (std::cmp_less_equal(view.max_tokens, tokenized.FrameSize())) {
    return Invalid("a limit of ", view.max_tokens, " tokens leaves no room for text.");
  }
  const size_t capacity = view.max_tokens - tokenized.FrameSize();
  std::vector<Token>& content = tokenized.content;
  Span own = FindOwnTokens(content, input);
  if (view.fill_context || view.overflow == Overflow::kTruncate)
    own = FitContext(content, own, capacity);

  Sequence sequence{.opening_tokens = tokenized.opening.size(),
                    .closing_tokens = tokenized.closing.size(),
                    .words = OwnWords(input) == nullptr ? 0 : OwnWords(input)->size()};
  if (content.size() > capacity) {
    constexpr std::string_view kSplit = "Split it into shorter inputs.";
    if (view.overflow == Overflow::kError)
      return TooLong(tokenized.size(), "this view takes", view.max_tokens, kSplit);
    if (view.overflow == Overflow::kTruncate) {
      EMBANK_RETURN_IF_ERROR(Truncate(content, capacity, truncate_left));
      own = {0, content.size()};
      sequence.truncated = true;
    } else if (std::ranges::any_of(content, [](const Token& token) {
                 return token.text > 0 || token.type_id > 0;
               })) {
      return TooLong(tokenized.size(), "a pair, which has no windows, takes", view.max_tokens,
                     "Shorten it, or use overflow \"truncate\".");
    } else if (std::cmp_greater(tokenized.size(), kMaxWindowedTokens)) {
      return TooLong(tokenized.size(), "windows take", kMaxWindowedTokens, kSplit);
    }
  }
  CutWindows(tokenized, own, capacity, view.stride, sequence);
  return sequence;
}

void Pad(const View& view, const TokenizerSpec& tokenizer, Sequence& sequence) {
  Window& window = sequence.windows.empty() ? sequence.windows.emplace_back() : sequence.windows[0];
  const auto count = static_cast<int32_t>(view.max_tokens - window.ids.size());
  const auto add = [&](auto& values, auto value) {
    values.insert(tokenizer.pads_left ? values.begin() : values.end(), count, value);
  };
  const int32_t id = tokenizer.padding.front();
  add(window.ids, id);
  add(window.type_ids, 0);
  add(sequence.tokens, Token{.id = id, .text = -1, .word = kPaddingWord});
  window.kept.resize(window.ids.size());
  std::iota(window.kept.begin(), window.kept.end(), 0);
  if (view.padding == Padding::kMasked)
    (tokenizer.pads_left ? window.masked_first : window.masked_last) = count;
}

}  // namespace embank
