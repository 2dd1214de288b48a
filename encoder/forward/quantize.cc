#include "encoder/forward/quantize.h"

#include <ATen/ops/constant_pad_nd.h>

#include <limits>

namespace embank {
namespace {

constexpr float kLeastScale = std::numeric_limits<float>::min();

}  // namespace

QuantizedWeights QuantizeWeights(const at::Tensor& weight) {
  // 128 times kInputSteps fits 16 bits, and rounding four weights can add 2.
  constexpr int kLargestSum = 126;
  const at::Tensor padded = at::constant_pad_nd(weight, {0, -weight.size(1) & (kWeightGroup - 1)});
  const auto largest_sum = [](const at::Tensor& positive) {
    const at::Tensor pairs = positive.slice(1, 0, {}, 2).add(positive.slice(1, 1, {}, 2));
    const auto of = [&pairs](int pair) {
      return pairs.slice(1, pair, {}, 4).add(pairs.slice(1, pair + 2, {}, 4)).amax(1);
    };
    return of(0).maximum(of(1));
  };
  const at::Tensor scales = largest_sum(padded.clamp_min(0))
                                .maximum(largest_sum(padded.neg().clamp_min_(0)))
                                .div_(kLargestSum)
                                .clamp_min_(kLeastScale);
  return {.values = padded.div(scales.unsqueeze(1)).round_().to(at::kChar), .scales = scales};
}

at::Tensor RoundRows(const at::Tensor& rows) {
  const at::Tensor least = rows.amin(1, /*keepdim=*/true);
  const at::Tensor step =
      rows.amax(1, /*keepdim=*/true).sub_(least).div_(kInputSteps).clamp_min_(kLeastScale);
  return rows.sub(least).div_(step).round_().mul_(step).add_(least);
}

}  // namespace embank
