#include "encoder/attention.h"

#include <ATen/ops/scaled_dot_product_attention.h>

namespace embank {

at::Tensor Attend(const at::Tensor& qkv, std::span<const int64_t> starts, int64_t heads) {
  const int64_t width = qkv.size(1) / 3;
  at::Tensor context = qkv.new_empty({qkv.size(0), width});
  // A run of sequences of one length is a batch that needs neither padding nor a mask.
  for (size_t first = 0, end = 0; first + 1 < starts.size(); first = end) {
    const int64_t length = starts[first + 1] - starts[first];
    end = first + 1;
    while (end + 1 < starts.size() && starts[end + 1] - starts[end] == length) ++end;
    if (length == 0) continue;

    const auto run = [&](const at::Tensor& rows) {
      return rows.slice(0, starts[first], starts[end]);
    };
    const at::Tensor parts =
        run(qkv).view({-1, length, 3, heads, width / heads}).permute({2, 0, 3, 1, 4});
    run(context)
        .view({-1, length, heads, width / heads})
        .copy_(at::scaled_dot_product_attention(parts[0], parts[1], parts[2]).transpose(1, 2));
  }
  return context;
}

}  // namespace embank
