#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <optional>

#include "encoder/forward/layers.h"
#include "model/spec/transformer_spec.h"

namespace embank {

// Layer 0.
class Embeddings {
 public:
  Embeddings(const WeightLoader& loader, const TransformerSpec& spec);

  // Each is int64 [tokens].
  at::Tensor operator()(const at::Tensor& ids, const at::Tensor& type_ids,
                        const at::Tensor& positions) const;

  int64_t id_count() const { return words_.size(0); }
  int64_t type_count() const { return types_.defined() ? types_.size(0) : 0; }

 private:
  const Kernels* kernels_;
  at::TensorOptions options_;
  at::Tensor words_;
  at::Tensor types_;
  at::Tensor positions_;
  at::Tensor tasks_;
  Norm norm_;
  std::optional<Linear> projection_;
};

}  // namespace embank
