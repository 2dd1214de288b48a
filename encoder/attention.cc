#include "encoder/attention.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/scaled_dot_product_attention.h>

#include <algorithm>

namespace embank {
namespace {

constexpr int kTokenAxis = 2;

// Queries go in blocks, each with just the keys in reach, so that time grows linearly with length.
void AttendNearby(const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& values,
                  int64_t reach, double scale, const at::Tensor& result) {
  constexpr int64_t kBlock = 64;
  const int64_t length = queries.size(kTokenAxis);
  const at::Tensor positions = at::arange(length, queries.options().dtype(at::kLong));
  for (int64_t first = 0; first < length; first += kBlock) {
    const auto block = [&](const at::Tensor& all, int axis) {
      return all.slice(axis, first, first + kBlock);
    };
    const auto near = [&](const at::Tensor& all, int axis) {
      return all.slice(axis, std::max<int64_t>(first - reach, 0), first + kBlock + reach);
    };
    const at::Tensor mask =
        block(positions, 0).unsqueeze(1).sub(near(positions, 0)).abs_().le(reach);
    block(result, kTokenAxis)
        .copy_(at::scaled_dot_product_attention(block(queries, kTokenAxis), near(keys, kTokenAxis),
                                                near(values, kTokenAxis), mask,
                                                /*dropout_p=*/0, /*is_causal=*/false, scale));
  }
}

}  // namespace

at::Tensor Attend(const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& values,
                  std::span<const Run> runs, const AttentionRule& rule) {
  at::Tensor context = queries.new_empty(queries.sizes());
  for (const Run& run : runs) {
    const auto of = [&run](const at::Tensor& rows) {
      return run.Of(rows).transpose(1, kTokenAxis);
    };
    const at::Tensor q = of(queries);
    const at::Tensor k = of(keys);
    if (rule.reach && run.length > *rule.reach + 1) {
      AttendNearby(q, k, of(values), *rule.reach, rule.scale, of(context));
      continue;
    }
    of(context).copy_(at::scaled_dot_product_attention(
        q, k, of(values), rule.bias ? std::optional(rule.bias(q, k)) : std::nullopt,
        /*dropout_p=*/0, rule.causal, rule.scale, /*enable_gqa=*/keys.size(1) != queries.size(1)));
  }
  return context;
}

}  // namespace embank
