#include "encoder/forward/bags.h"

#include <ATen/ops/embedding_bag.h>

#include <optional>

#include "encoder/forward/transfer.h"

namespace embank {

at::Tensor Bags::Pool(const at::Tensor& tokens) const {
  if (members.empty()) return tokens.new_zeros({std::ssize(starts), tokens.size(1)});
  constexpr int64_t kSumMode = 0;
  constexpr int64_t kMaxMode = 2;
  const at::Device device = tokens.device();
  const at::Tensor uploaded_members = Upload(members, device);
  const at::Tensor uploaded_starts = Upload(starts, device);
  const auto reduce = [&](int64_t mode, const std::optional<at::Tensor>& factors) {
    return std::get<0>(at::embedding_bag(tokens, uploaded_members, uploaded_starts,
                                         /*scale_grad_by_freq=*/false, mode, /*sparse=*/false,
                                         factors));
  };
  if (!maximum) return reduce(kSumMode, Upload(weights, device));
  // A maximum passes over a NaN, which must be noticed. Zero times it is NaN too.
  return reduce(kMaxMode, std::nullopt)
      .add_(reduce(kSumMode, tokens.new_zeros(std::ssize(members))));
}

}  // namespace embank
