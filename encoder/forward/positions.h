// The ways in which attention sees positions.

#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>

#include "encoder/forward/kernels.h"
#include "model/spec/transformer_spec.h"

namespace embank {

// The angle by which each pair of a head's values turns from one position to the next, on the CPU.
at::Tensor RotaryRates(const RotarySpec& spec, int64_t head_width);

// `positions` are int64 [tokens].
Rotation MakeRotation(const at::Tensor& positions, const at::Tensor& rates, at::ScalarType type);

// The rows of a model's relative embeddings.
int64_t RelativeRows(const RelativeSpec& spec);

// See BatchShape::distance_rows.
at::Tensor DistanceRows(const RelativeSpec& spec, int64_t longest);

}  // namespace embank
