#include "encoder/gpu/fused_attention.h"

#include <ATen/ops/_efficient_attention_forward.h>
#include <ATen/ops/_flash_attention_forward.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/zeros.h>

#include "encoder/gpu/errors.h"

namespace embank {
namespace {

constexpr int64_t kWidthMultiple = 8;
constexpr int64_t kWidestFlashHead = 256;

at::Tensor Flash(const Heads& heads, const AttentionRule& rule, const at::Tensor& starts,
                 int64_t longest) {
  const std::optional<int64_t> reach = rule.reach;
  return std::get<0>(at::_flash_attention_forward(
      heads.queries, heads.keys, heads.values, starts, starts, longest, longest, /*dropout_p=*/0,
      rule.causal, /*return_debug_mask=*/false, rule.scale, reach, reach));
}

at::Tensor Efficient(const Heads& shared, const AttentionRule& rule, const at::Tensor& starts,
                     int64_t longest) {
  constexpr int64_t kNoMask = 0;
  constexpr int64_t kCausalFromTopLeft = 1;
  const Heads heads = Unshare(shared);
  return std::get<0>(at::_efficient_attention_forward(
                         heads.queries.unsqueeze(0), heads.keys.unsqueeze(0),
                         heads.values.unsqueeze(0), /*bias=*/std::nullopt, starts, starts, longest,
                         longest, /*dropout_p=*/0, rule.causal ? kCausalFromTopLeft : kNoMask,
                         /*compute_log_sumexp=*/false, rule.scale))
      .squeeze(0);
}

}  // namespace

FusedAttention FusedAttention::Probe(at::Device device) {
  const at::Tensor head = at::zeros({2, 1, 64}, at::device(device).dtype(at::kHalf));
  const at::Tensor starts = at::arange(0, 4, 2, head.options().dtype(at::kInt));
  const auto works = [&](auto kernel) {
    try {
      kernel({head, head, head}, {}, starts, head.size(0));
      return true;
    } catch (const c10::Error& error) {
      // A full card is no reason to do without a kernel for good.
      if (IsOutOfMemory(error)) throw;
      return false;
    }
  };
  return {.flash = works(Flash), .efficient = works(Efficient)};
}

std::optional<at::Tensor> FusedAttention::Apply(const Heads& heads, const AttentionRule& rule,
                                                const at::Tensor& starts, int64_t longest) const {
  const int64_t width = heads.queries.size(2);
  if (rule.HasTerms() || rule.limit > 0 || width % kWidthMultiple != 0) return std::nullopt;
  if (flash && heads.queries.element_size() == 2 && width <= kWidestFlashHead)
    return Flash(heads, rule, starts, longest);
  if (efficient && rule.reach.value_or(longest) >= longest - 1)
    return Efficient(heads, rule, starts, longest);
  return std::nullopt;
}

Heads Unshare(const Heads& heads) {
  const int64_t sharers = heads.queries.size(1) / heads.keys.size(1);
  const auto repeat = [sharers](const at::Tensor& shared) {
    return shared.unsqueeze(2).expand({-1, -1, sharers, -1}).flatten(1, 2);
  };
  return sharers == 1 ? heads : Heads{heads.queries, repeat(heads.keys), repeat(heads.values)};
}

}  // namespace embank
