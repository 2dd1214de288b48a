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
  return std::get<0>(at::embedding_bag(
      tokens, Upload(members, device), Upload(starts, device), /*scale_grad_by_freq=*/false,
      maximum ? kMaxMode : kSumMode, /*sparse=*/false,
      maximum ? std::nullopt : std::optional(Upload(weights, device))));
}

}  // namespace embank
