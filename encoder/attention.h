#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <span>

#include "encoder/layers.h"

namespace embank {

struct AttentionRule {
  double scale = 1;
  bool causal = false;
  std::optional<int> reach;
  // If set, gives what to add to the scaled scores of queries and keys [count, heads, length,
  // width].
  std::function<at::Tensor(const at::Tensor& queries, const at::Tensor& keys)> bias;
};

// Self-attention within each sequence. All are [tokens, heads, width], as is the result. Keys and
// values may have fewer heads, each shared by several of the queries'.
at::Tensor Attend(const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& values,
                  std::span<const Run> runs, const AttentionRule& rule);

}  // namespace embank
