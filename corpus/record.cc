#include "corpus/record.h"

namespace embank {

std::optional<Input> WordsOf(const Input& input) {
  if (OwnWords(input) != nullptr) return input;
  const auto* text = std::get_if<std::string>(&input);
  if (text == nullptr) return std::nullopt;
  return SplitAtSpaces(*text);
}

}  // namespace embank
