#include "server/core/context.h"

#include <algorithm>

namespace embank {

std::optional<Input> TrimContext(const Input& input, const View& view) {
  const auto* sentence = std::get_if<WordsInContext>(&input);
  if (sentence == nullptr) return std::nullopt;
  const auto left = std::min<ptrdiff_t>(view.context, std::ssize(sentence->left));
  const auto right = std::min<ptrdiff_t>(view.context, std::ssize(sentence->right));
  if (left + right == 0) return sentence->words;
  if (left == std::ssize(sentence->left) && right == std::ssize(sentence->right))
    return std::nullopt;
  return WordsInContext{.left = {sentence->left.end() - left, sentence->left.end()},
                        .words = sentence->words,
                        .right = {sentence->right.begin(), sentence->right.begin() + right}};
}

}  // namespace embank
