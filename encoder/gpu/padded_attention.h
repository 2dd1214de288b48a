#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <vector>

#include "encoder/forward/kernels.h"

namespace embank {

// Attention under any rule, on any device. Neighbours of about equal length are padded and run
// together, so a batch in order of length takes a few calls.
class PaddedAttention {
 public:
  PaddedAttention(const BatchShape& shape, at::Device device);

  at::Tensor Apply(const Heads& heads, const AttentionRule& rule) const;

 private:
  struct Group {
    int64_t length;
    at::Tensor tokens;      // [sequences * length]: each slot's token.
    at::Tensor slots;       // Each token's slot.
    at::Tensor is_unused;   // [sequences, 1, 1, length], or undefined if all are used.
    bool has_mask = false;  // Then a query may see no key.
    // The distances that it meets have `row_count` rows from `first_row` on. `rows` [query, key]
    // counts from there.
    int64_t first_row = 0;
    int64_t row_count = 0;
    at::Tensor rows;
  };

  static Group MakeGroup(const BatchShape& shape, int64_t first, int64_t end, int64_t length,
                         at::Device device);
  // In these, heads are [sequences, heads, length, width].
  static at::Tensor Terms(const Group& group, const Heads& heads, const AttentionRule& rule);
  static at::Tensor Attend(const Group& group, const Heads& heads, const AttentionRule& rule);

  std::vector<Group> groups_;
};

}  // namespace embank
