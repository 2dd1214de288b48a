// The ways in which attention sees positions.

#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>

#include "encoder/forward/kernels.h"
#include "model/spec/transformer_spec.h"

namespace embank {

// `positions` are int64 [tokens].
Rotation MakeRotation(const at::Tensor& positions, double base, int64_t head_width,
                      at::ScalarType type);

// The rows of a model's relative embeddings.
int64_t RelativeRows(const RelativeSpec& spec);

// See BatchShape::distance_rows.
at::Tensor DistanceRows(const RelativeSpec& spec, int64_t longest);

}  // namespace embank
