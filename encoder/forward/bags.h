#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <vector>

namespace embank {

// Every pooling is a weighted sum or a maximum over a bag of tokens, so one operation does it for a
// whole batch, on its device.
struct Bags {
  std::vector<int64_t> starts;  // Of each bag's members. An empty bag gives zeros.
  std::vector<int64_t> members;
  std::vector<float> weights;  // One for each member.
  bool maximum = false;

  // `tokens` are float32.
  at::Tensor Pool(const at::Tensor& tokens) const;
};

}  // namespace embank
