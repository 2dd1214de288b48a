#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <optional>

#include "encoder/forward/layers.h"
#include "encoder/forward/packed_tokens.h"
#include "model/spec/transformer_spec.h"

namespace embank {

// Layer 0.
class Embeddings {
 public:
  Embeddings(const WeightLoader& loader, const TransformerSpec& spec);

  // `positions` are int64 [tokens].
  at::Tensor operator()(const PackedTokens& tokens, const at::Tensor& positions) const;

  int64_t id_count() const { return words_.size(0); }
  int64_t type_count() const { return types_.defined() ? types_.size(0) : 0; }

 private:
  at::Tensor LookUp(std::span<const int64_t> ids) const;
  // ESM's factor for each token's embedding.
  std::vector<float> Factors(const PackedTokens& tokens) const;

  const Kernels* kernels_;
  bool streams_;  // Then `words_` are on the CPU, and mapped if they can be.
  double scale_;
  std::optional<int> dropped_id_;
  bool zeroes_masked_;
  at::TensorOptions options_;
  at::Tensor words_;
  at::Tensor types_;
  at::Tensor positions_;
  at::Tensor tasks_;
  Norm norm_;
  std::optional<Linear> projection_;
};

}  // namespace embank
