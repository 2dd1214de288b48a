// What a view takes of a data set's rows: the input as it is, or its words with their context.

#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "base/hash.h"
#include "storage/datasets/dataset.h"

namespace embank {

struct InputRule {
  static InputRule Of(const View& view);
  static InputRule Of(std::string_view canonical_text);

  bool is_word_level = false;
  int context = 0;

  auto operator<=>(const InputRule&) const = default;
};

// Fails if the data set has kept less context than `rule` wants.
absl::Status CheckContext(const Dataset& dataset, const InputRule& rule);

absl::StatusOr<Input> InputAt(const Dataset& dataset, int64_t position, const InputRule& rule);
absl::StatusOr<std::vector<Key>> KeysAt(const Dataset& dataset, std::span<const int64_t> positions,
                                        const InputRule& rule);

// In the order of RocksDB's keys.
inline constexpr auto kKeyOrder = [](const Key& one, const Key& other) {
  return Bytes(one) < Bytes(other);
};

// One for each row, in that order. None if CheckContext fails, since the view then has no use for
// it.
absl::StatusOr<std::vector<Key>> SortedKeys(const Dataset& dataset, const InputRule& rule,
                                            const std::function<bool()>& stop);

}  // namespace embank
