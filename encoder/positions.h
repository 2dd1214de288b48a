// The ways in which attention sees positions. Like LibTorch, it reports errors by throwing.

#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>

#include "base/transformer_spec.h"

namespace embank {

// Rotary embeddings for one batch.
class Rotation {
 public:
  // `positions` are int64 [tokens]. `options` give the type to compute in.
  Rotation(const at::Tensor& positions, double base, int64_t head_width, at::TensorOptions options);

  // Turns `heads` [tokens, heads, width] in place.
  void Apply(const at::Tensor& heads) const;

 private:
  at::Tensor cosines_;
  at::Tensor sines_;
};

// The rows of a model's relative embeddings.
int64_t RelativeRows(const RelativeSpec& spec);

// The distances between the tokens of sequences of up to `longest`, for one batch.
class Distances {
 public:
  Distances(const RelativeSpec& spec, int64_t longest, at::Device device);

  // For RelativeSpec::Kind::kBias: [1, heads, longest, longest], from `table` [rows, heads].
  at::Tensor Bias(const at::Tensor& table) const;

  // For kDisentangled: the score of each of `heads` [count, heads, length, width] with the
  // embedding of its distance to each token, from `table` [heads, width, rows]. The result is
  // [count, heads, query, key].
  at::Tensor QueryScores(const at::Tensor& heads, const at::Tensor& table) const;
  at::Tensor KeyScores(const at::Tensor& heads, const at::Tensor& table) const;

 private:
  at::Tensor Gather(const at::Tensor& heads, const at::Tensor& table, const at::Tensor& rows) const;

  at::Tensor
      by_distance_;  // On the CPU: the table's row for a query `i - longest + 1` after its key.
  at::Tensor rows_;  // [query, key]
};

}  // namespace embank
