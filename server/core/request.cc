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

}  // namespace embank
