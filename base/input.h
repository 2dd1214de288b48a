#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/status/status.h"

namespace embank {

using Words = std::vector<std::string>;

// A sentence between the words that come before and after it in its document.
struct WordsInContext {
  Words left;
  Words words;
  Words right;

  bool operator==(const WordsInContext&) const = default;
};

struct TextPair {
  std::string first;
  std::string second;

  bool operator==(const TextPair&) const = default;
};

// As a tokenizer gives them, special tokens included.
struct TokenIds {
  std::vector<int64_t> ids;
  std::vector<int64_t> type_ids;  // None: all are 0.

  bool operator==(const TokenIds&) const = default;
};

// What a model encodes.
using Input = std::variant<std::string, Words, WordsInContext, TextPair, TokenIds>;

inline constexpr size_t kMaxInputBytes = size_t{1} << 20;

// Its words without any context, or null if it is not a list of words.
const Words* OwnWords(const Input& input);

// A text's words are what spaces, tabs and line breaks separate.
Words SplitAtSpaces(std::string_view text);

// The bytes of its text, plus one for each word; four for each token id.
size_t InputBytes(const Input& input);
// The same, without any context.
size_t OwnBytes(const Input& input);

// False if no native model makes more than `tokens` tokens of it.
bool MayBeLonger(const Input& input, std::string_view prompt, int tokens);

// Checks that `input` is well-formed, valid UTF-8 and within kMaxInputBytes.
absl::Status CheckInput(const Input& input);

}  // namespace embank
