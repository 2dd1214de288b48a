// From hidden states to a view's rows, in float32. Like LibTorch, it reports errors by throwing.

#pragma once

#include <ATen/core/Tensor.h>

#include <span>
#include <vector>

#include "base/view.h"
#include "encoder/forward/bags.h"
#include "encoder/forward/transformer.h"
#include "encoder/rows.h"

namespace embank {

// For each part of the view's rows, a bag for each range.
std::vector<Bags> PlanPools(const View& view, std::span<const TokenRange> ranges);

// Combines the view's layers and pools them.
at::Tensor PoolRows(const Transformer& model, const HiddenStates& states, const View& view,
                    std::span<const Bags> pools);

}  // namespace embank
