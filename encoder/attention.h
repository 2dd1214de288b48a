#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <span>

namespace embank {

// Self-attention within each of several sequences that lie end to end.
//
// `qkv` is [tokens, 3 * width]: queries, keys and values side by side. Sequence i is the rows from
// `starts[i]` up to `starts[i + 1]`. Returns [tokens, width]. It is fastest when sequences of equal
// length are neighbours.
at::Tensor Attend(const at::Tensor& qkv, std::span<const int64_t> starts, int64_t heads);

}  // namespace embank
