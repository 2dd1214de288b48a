// From hidden states to a view's rows, in float32. Like LibTorch, it reports errors by throwing.

#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <span>
#include <vector>

#include "base/view.h"
#include "encoder/forward/bags.h"
#include "encoder/forward/transformer.h"
#include "encoder/tokens/sequence.h"

namespace embank {

// The tokens of a batch that make one row. Without any, the row is zeros.
struct TokenRange {
  int64_t begin = 0;
  int64_t end = 0;
  int64_t sequence_start = 0;
};

// The rows of `sequence` under `view`, given where in the batch it starts.
std::vector<TokenRange> RowRanges(const Sequence& sequence, const View& view, int64_t start);

// For each part of the view's rows, a bag for each range.
std::vector<Bags> PlanPools(const View& view, std::span<const TokenRange> ranges);

// Combines the view's layers and pools them.
at::Tensor PoolRows(const HiddenStates& states, const View& view, std::span<const Bags> pools);

}  // namespace embank
