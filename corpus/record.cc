#include "corpus/record.h"

#include "absl/strings/str_split.h"

namespace embank {

std::optional<Input> WordsOf(const Input& input) {
  if (OwnWords(input) != nullptr) return input;
  const auto* text = std::get_if<std::string>(&input);
  if (text == nullptr) return std::nullopt;
  Words words = absl::StrSplit(*text, absl::ByAsciiWhitespace(), absl::SkipEmpty());
  return words;
}

}  // namespace embank
