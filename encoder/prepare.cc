#include "encoder/prepare.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/status.h"

namespace embank {
namespace {

bool IsFromInput(const Token& token) { return token.word >= 0; }

// Drops tokens of the input itself, and keeps the special ones around it.
absl::Status Truncate(std::vector<Token>& tokens, size_t limit, bool from_left) {
  const auto begin = std::ranges::find_if(tokens, IsFromInput);
  const auto end = std::find_if(tokens.rbegin(), tokens.rend(), IsFromInput).base();
  const auto excess = static_cast<ptrdiff_t>(tokens.size() - limit);
  if (end - begin < excess)
    return Invalid("a limit of ", limit, " tokens leaves no room for text.");
  from_left ? tokens.erase(begin, begin + excess) : tokens.erase(end - excess, end);
  tokens.shrink_to_fit();
  return absl::OkStatus();
}

// As sentence-transformers counts them: the prompt alone, without its closing token.
absl::StatusOr<size_t> CountPromptTokens(const Tokenizer& tokenizer, const Input& input,
                                         const std::string& prompt) {
  const Input nothing = std::holds_alternative<Words>(input) ? Input(Words()) : Input("");
  EMBANK_ASSIGN_OR_RETURN(const std::vector<Token> tokens, tokenizer.Encode(nothing, prompt));
  return tokens.size() - (!tokens.empty() && !IsFromInput(tokens.back()) ? 1 : 0);
}

absl::StatusOr<Sequence> Tokenize(const Tokenizer& tokenizer, const ModelSpec& model,
                                  const Input& input, const View& view) {
  Sequence sequence;
  if (const auto* words = std::get_if<Words>(&input)) sequence.words = words->size();
  EMBANK_ASSIGN_OR_RETURN(sequence.tokens, tokenizer.Encode(input, view.prompt));
  if (!model.pool_prompt && !view.prompt.empty()) {
    EMBANK_ASSIGN_OR_RETURN(sequence.unpooled_tokens,
                            CountPromptTokens(tokenizer, input, view.prompt));
  }
  if (std::cmp_less_equal(sequence.tokens.size(), view.max_tokens)) return sequence;
  if (view.overflow != Overflow::kTruncate) {
    return absl::OutOfRangeError(absl::StrCat("it has ", sequence.tokens.size(),
                                              " tokens, and this view takes at most ",
                                              view.max_tokens, ". Split it into shorter inputs."));
  }
  EMBANK_RETURN_IF_ERROR(Truncate(sequence.tokens, view.max_tokens, model.tokenizer.truncate_left));
  sequence.truncated = true;
  return sequence;
}

// Whether the sequence that one view made of an input would also be the other's.
bool Serves(const View& maker, const Sequence& sequence, const View& other) {
  if (maker.prompt != other.prompt) return false;
  if (!sequence.truncated) return std::cmp_less_equal(sequence.tokens.size(), other.max_tokens);
  return maker.max_tokens == other.max_tokens && other.overflow == Overflow::kTruncate;
}

}  // namespace

size_t PreparedInput::TokenCount() const {
  size_t count = 0;
  for (const Sequence& sequence : sequences) count += sequence.tokens.size();
  return count;
}

PreparedInput PrepareInput(const Tokenizer& tokenizer, const ModelSpec& model, const Input& input,
                           std::vector<View> views) {
  PreparedInput prepared;
  const auto sequence_for = [&](const View& view) -> absl::StatusOr<size_t> {
    for (const auto& [earlier, sequence] : prepared.outputs) {
      if (sequence.ok() && Serves(earlier, prepared.sequences[*sequence], view)) return sequence;
    }
    EMBANK_ASSIGN_OR_RETURN(Sequence sequence, Tokenize(tokenizer, model, input, view));
    prepared.sequences.push_back(std::move(sequence));
    return prepared.sequences.size() - 1;
  };
  for (View& view : views) {
    absl::StatusOr<size_t> sequence = sequence_for(view);
    prepared.outputs.push_back({.view = std::move(view), .sequence = std::move(sequence)});
  }
  return prepared;
}

}  // namespace embank
