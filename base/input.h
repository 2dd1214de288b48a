#pragma once

#include <cstddef>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/status.h"

namespace embank {

using Words = std::vector<std::string>;

// What a model encodes: a text, or a list of words.
using Input = std::variant<std::string, Words>;

inline constexpr size_t kMaxInputBytes = size_t{1} << 20;

// The bytes of its text, plus one for each word.
size_t InputBytes(const Input& input);

// Checks that `input` is valid UTF-8 and within kMaxInputBytes.
absl::Status CheckInput(const Input& input);

}  // namespace embank
