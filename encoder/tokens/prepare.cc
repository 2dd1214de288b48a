#include "encoder/tokens/prepare.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/status.h"
#include "encoder/tokens/shared_prefix.h"

namespace embank {
namespace {

// As sentence-transformers counts them: the prompt alone, less its last token if that is special.
absl::StatusOr<size_t> CountPromptTokens(const Tokenizer& tokenizer, const TokenizerSpec& spec,
                                         const Input& input, const std::string& prompt) {
  const Input nothing = OwnWords(input) != nullptr ? Input(Words()) : Input("");
  EMBANK_ASSIGN_OR_RETURN(const Tokenized tokens, tokenizer.Encode(nothing, prompt));
  const std::vector<Token>& end = tokens.closing.empty() ? tokens.content : tokens.closing;
  const bool ends_in_special = !end.empty() && spec.special_ids.contains(end.back().id);
  return tokens.size() - (ends_in_special ? 1 : 0);
}

size_t FindPoolerToken(const std::vector<Token>& tokens, int id) {
  const auto found = id < 0 ? std::ranges::max_element(tokens, {}, &Token::id)
                            : std::ranges::find(tokens, id, &Token::id);
  return found == tokens.end() ? 0 : found - tokens.begin();
}

// On a GPU, an id past a table would break the device for every later input.
absl::Status CheckIds(const Sequence& sequence, TableSizes tables) {
  const int64_t types = tables.type_ids > 0 ? tables.type_ids : UINT8_MAX;
  for (const Window& window : sequence.windows) {
    if (const int32_t id = std::ranges::max(window.ids); id >= tables.ids) {
      return Invalid("it has the id ", id, ", but the model has only ", tables.ids, " embeddings.");
    }
    if (const int32_t type = std::ranges::max(window.type_ids); type >= types) {
      return Invalid("it has the type id ", type, ", but the model's end at ", types - 1, ".");
    }
  }
  return absl::OkStatus();
}

}  // namespace

size_t PreparedInput::TokenCount() const {
  size_t count = 0;
  for (const Sequence& sequence : sequences) {
    for (const Window& window : sequence.windows) count += window.ids.size();
  }
  return count;
}

size_t PreparedInput::PrefixInCommon(const PreparedInput& other) const {
  size_t count = 0;
  for (size_t i = 0; i < std::min(sequences.size(), other.sequences.size()); ++i) {
    if (!sequences[i].windows.empty() && !other.sequences[i].windows.empty())
      count += CommonPrefix(sequences[i].windows.front(), other.sequences[i].windows.front());
  }
  return count;
}

PreparedInput PrepareInput(const Tokenizer& tokenizer, const ModelSpec& model, TableSizes tables,
                           const Input& input, std::vector<View> views) {
  PreparedInput prepared;
  std::map<std::string, absl::StatusOr<Tokenized>> by_prompt;
  const auto sequence_for = [&](const View& view) -> absl::StatusOr<size_t> {
    const auto [tokenized, is_new] = by_prompt.try_emplace(view.prompt);
    if (is_new) tokenized->second = tokenizer.Encode(input, view.prompt);
    EMBANK_RETURN_IF_ERROR(tokenized->second.status());
    EMBANK_ASSIGN_OR_RETURN(Sequence sequence, MakeSequence(*tokenized->second, input, view,
                                                            model.tokenizer.truncate_left));
    if (view.padding != Padding::kNone) {
      if (model.tokenizer.padding.empty()) return Invalid("the tokenizer has no padding token.");
      // Its mask also blinds the padded positions themselves.
      if (view.padding == Padding::kMasked && model.description.architecture == "deberta-v2")
        return Invalid("embank has no masked padding for DeBERTa.");
      Pad(view, model.tokenizer, sequence);
    }
    if (const std::optional<int> id = model.transformer.pooled_id)
      sequence.pooler_token = FindPoolerToken(sequence.tokens, *id);
    EMBANK_RETURN_IF_ERROR(CheckIds(sequence, tables));
    EMBANK_RETURN_IF_ERROR(
        view.format.CheckRows(view.RowsOf(input).value_or(sequence.tokens.size())));
    if (!model.pool_prompt && !view.prompt.empty()) {
      EMBANK_ASSIGN_OR_RETURN(sequence.unpooled_tokens,
                              CountPromptTokens(tokenizer, model.tokenizer, input, view.prompt));
    }
    const size_t index =
        std::ranges::find(prepared.sequences, sequence) - prepared.sequences.begin();
    if (index == prepared.sequences.size()) prepared.sequences.push_back(std::move(sequence));
    return index;
  };
  for (View& view : views) {
    absl::StatusOr<size_t> sequence = sequence_for(view);
    prepared.outputs.push_back({.view = std::move(view), .sequence = std::move(sequence)});
  }
  return prepared;
}

}  // namespace embank
