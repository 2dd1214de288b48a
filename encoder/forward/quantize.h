// What `precision=int8` means, on every device.
//
// Each row of a linear layer's input is rounded to 256 steps from its least value to its greatest,
// so no result depends on the rest of the batch. Each row of weights has a scale of its own.

#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>

namespace embank {

inline constexpr int kInputSteps = 255;
inline constexpr int64_t kWeightGroup = 8;

struct QuantizedWeights {
  at::Tensor values;  // int8 [outputs, inputs], with zeros up to a multiple of kWeightGroup inputs.
  at::Tensor scales;  // float32 [outputs]
};

// x86 processors without VNNI add products in 16 bits. The scales are therefore such that inputs
// 0, 1, 4 and 5 of each group can't overflow a sum, nor can 2, 3, 6 and 7.
QuantizedWeights QuantizeWeights(const at::Tensor& weight);

// Returns float32 `rows` as they are after rounding.
at::Tensor RoundRows(const at::Tensor& rows);

}  // namespace embank
