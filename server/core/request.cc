#include "server/core/request.h"

#include <algorithm>
#include <optional>

#include "base/status.h"

namespace embank {

absl::Status AddKeys(ResolvedRequest& request, std::span<const std::string* const> texts) {
  std::vector<std::vector<Key>>& keys = request.keys;
  const size_t given = request.inputs.size() + texts.size();
  if (keys.empty()) keys.assign(request.views.size(), std::vector<Key>(given));
  if (const size_t gaps = std::ranges::count(keys.front(), Key{}); gaps != given)
    return Invalid("the keys leave room for ", gaps, " inputs, and there are ", given, ".");
  size_t at = 0;
  for (const std::string* text : texts) {
    while (keys.front()[at] != Key{}) ++at;
    const Key key = TextKey(*text);
    for (std::vector<Key>& of_view : keys) of_view[at] = key;
  }
  for (const Input& input : request.inputs) {
    while (keys.front()[at] != Key{}) ++at;
    std::optional<Key> untrimmed;
    for (size_t view = 0; view < keys.size(); ++view) {
      const std::optional<Input> trimmed = TrimContext(input, request.views[view].view);
      if (!trimmed && !untrimmed) untrimmed = InputKey(input);
      keys[view][at] = trimmed ? InputKey(*trimmed) : *untrimmed;
    }
  }
  return absl::OkStatus();
}

absl::Status CheckInputFor(const BoundView& bound, const Input& input) {
  const View& view = bound.view;
  if (view.format.level == Level::kWord && OwnWords(input) == nullptr) {
    return Invalid("word level takes a list of words. ",
                   std::holds_alternative<std::string>(input)
                       ? "Split the text, or use token level."
                       : "For a pair or token ids, use token level.");
  }
  if (std::holds_alternative<TokenIds>(input) && !view.prompt.empty()) {
    return Invalid("token ids are used as given, so the view must have no prompt. Set it to \"\".");
  }
  EMBANK_RETURN_IF_ERROR(view.format.CheckRows(view.RowsOf(input).value_or(0)));
  return CheckInput(input);
}

absl::Status RefusePadding(const Input& input, const BoundView& view) {
  const std::span<const int32_t> padding = view.model->description.padding;
  const auto* given = std::get_if<TokenIds>(&input);
  if (given == nullptr || padding.empty() || given->ids.size() <= padding.size())
    return absl::OkStatus();
  const std::span ids(given->ids);
  if (!std::ranges::equal(ids.first(padding.size()), padding) &&
      !std::ranges::equal(ids.last(padding.size()), padding))
    return absl::OkStatus();
  return Invalid("its ids are padded, which would change its vectors. Tokenize without padding.");
}

bool HasPaddedInput(const ResolvedRequest& request, const BoundView& view) {
  const auto is_padded = [&view](const Input& input) { return !RefusePadding(input, view).ok(); };
  if (!request.rows) return std::ranges::any_of(request.inputs, is_padded);
  const Dataset& dataset = *request.rows->dataset;
  return dataset.forms().contains("token_ids") &&
         std::ranges::any_of(request.rows->positions, [&](int64_t position) {
           return is_padded(dataset.ReadRow(position).value_or(DatasetRow()).input);
         });
}

}  // namespace embank
