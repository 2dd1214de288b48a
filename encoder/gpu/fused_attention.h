// CUDA's attention over sequences that lie end to end. LibTorch's entry points to it are private,
// so only this file calls them.

#pragma once

#include <ATen/core/Tensor.h>

#include <optional>

#include "encoder/forward/kernels.h"

namespace embank {

// Which of the two kernels a device has.
struct FusedAttention {
  bool flash = false;      // 16 bits, on Ampere and later.
  bool efficient = false;  // Also float32, and older cards; but no limited reach.

  // Tries each.
  static FusedAttention Probe(at::Device device);

  // Nothing if neither can do it. `starts` are int32 on the device.
  std::optional<at::Tensor> Apply(const Heads& heads, const AttentionRule& rule,
                                  const at::Tensor& starts, int64_t longest) const;
};

// Repeats keys and values until they have as many heads as the queries.
Heads Unshare(const Heads& heads);

}  // namespace embank
