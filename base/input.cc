#include "base/input.h"

#include <algorithm>
#include <span>
#include <utility>

#include "absl/functional/overload.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "base/text.h"

namespace embank {
namespace {

size_t WordBytes(const Words& words) {
  size_t bytes = 0;
  for (const std::string& word : words) bytes += word.size() + 1;
  return bytes;
}

// A token covers at least a byte, once Unicode's normal forms have expanded the text: ASCII not at
// all, and other characters to at most 11 times their bytes.
size_t MostTokens(std::string_view text) {
  return text.size() + 1 +
         (10 * std::ranges::count_if(text, [](uint8_t byte) { return byte > 127; }));
}

absl::Status CheckForm(const std::string& text) { return CheckUtf8(text); }

absl::Status CheckForm(const Words& words) {
  for (size_t i = 0; i < words.size(); ++i) {
    if (const absl::Status status = CheckUtf8(words[i]); !status.ok()) {
      return Within(absl::StrCat("word ", i), status);
    }
  }
  return absl::OkStatus();
}

absl::Status CheckForm(const WordsInContext& sentence) {
  EMBANK_RETURN_IF_ERROR(CheckForm(sentence.words));
  EMBANK_RETURN_IF_ERROR(Within("its left context", CheckForm(sentence.left)));
  return Within("its right context", CheckForm(sentence.right));
}

absl::Status CheckForm(const TextPair& pair) {
  EMBANK_RETURN_IF_ERROR(Within("its first text", CheckUtf8(pair.first)));
  return Within("its second text", CheckUtf8(pair.second));
}

absl::Status CheckForm(const TokenIds& tokens) {
  if (!tokens.type_ids.empty() && tokens.type_ids.size() != tokens.ids.size()) {
    return Invalid("it has ", tokens.ids.size(), " ids and ", tokens.type_ids.size(), " type ids.");
  }
  for (const std::vector<int64_t>* ids : {&tokens.ids, &tokens.type_ids}) {
    for (const int64_t id : *ids) {
      if (id < 0 || id > INT32_MAX) return Invalid(id, " is not an id.");
    }
  }
  return absl::OkStatus();
}

}  // namespace

const Words* OwnWords(const Input& input) {
  const auto* sentence = std::get_if<WordsInContext>(&input);
  return sentence != nullptr ? &sentence->words : std::get_if<Words>(&input);
}

Words SplitAtSpaces(std::string_view text) {
  return absl::StrSplit(text, absl::ByAsciiWhitespace(), absl::SkipEmpty());
}

size_t InputBytes(const Input& input) {
  return std::visit(
      absl::Overload{[](const std::string& text) { return text.size(); },
                     [](const Words& words) { return WordBytes(words); },
                     [](const WordsInContext& sentence) {
                       return WordBytes(sentence.left) + WordBytes(sentence.words) +
                              WordBytes(sentence.right);
                     },
                     [](const TextPair& pair) { return pair.first.size() + pair.second.size(); },
                     [](const TokenIds& tokens) { return tokens.ids.size() * sizeof(int32_t); }},
      input);
}

size_t OwnBytes(const Input& input) {
  const Words* words = OwnWords(input);
  return words != nullptr ? WordBytes(*words) : InputBytes(input);
}

bool MayBeLonger(const Input& input, std::string_view prompt, int tokens) {
  const auto* text = std::get_if<std::string>(&input);
  const auto* words = std::get_if<Words>(&input);
  if (text == nullptr && words == nullptr) return true;
  constexpr size_t kMostSpecialTokens = 16;
  size_t most = kMostSpecialTokens + MostTokens(prompt);
  for (const std::string& part : text != nullptr ? std::span(text, 1) : std::span(*words))
    most += MostTokens(part);
  return std::cmp_greater(most, tokens);
}

absl::Status CheckInput(const Input& input) {
  if (const size_t bytes = InputBytes(input); bytes > kMaxInputBytes) {
    return Invalid("it has ", bytes, " bytes, and the limit is ", kMaxInputBytes,
                   ". Split it into shorter inputs.");
  }
  return std::visit([](const auto& form) { return CheckForm(form); }, input);
}

}  // namespace embank
