#include "base/input.h"

#include "base/status.h"
#include "base/text.h"

namespace embank {

size_t InputBytes(const Input& input) {
  if (const auto* text = std::get_if<std::string>(&input)) return text->size();
  size_t bytes = 0;
  for (const std::string& word : std::get<Words>(input)) bytes += word.size() + 1;
  return bytes;
}

absl::Status CheckInput(const Input& input) {
  if (const size_t bytes = InputBytes(input); bytes > kMaxInputBytes) {
    return Invalid("it has ", bytes, " bytes, and the limit is ", kMaxInputBytes,
                   ". Split it into shorter inputs.");
  }
  if (const auto* text = std::get_if<std::string>(&input)) return CheckUtf8(*text);
  const auto& words = std::get<Words>(input);
  for (size_t i = 0; i < words.size(); ++i) {
    if (const absl::Status status = CheckUtf8(words[i]); !status.ok()) {
      return Within(absl::StrCat("word ", i), status);
    }
  }
  return absl::OkStatus();
}

}  // namespace embank
