#pragma once

#include <ATen/core/Tensor.h>

#include <map>
#include <memory>

#include "encoder/forward/kernels.h"
#include "encoder/forward/layers.h"
#include "model/spec/transformer_spec.h"

namespace embank {

// What all layers share of one batch's layout.
struct Layout {
  std::unique_ptr<Attention> attention;
  std::map<RotarySpec, Rotation> rotations;
};

// One layer's attention, up to its output projection.
class SelfAttention {
 public:
  // `relative_embeddings` is undefined if the model has none that its layers share.
  SelfAttention(const WeightLoader& loader, const TransformerSpec& spec, const LayerSpec& layer,
                const at::Tensor& relative_embeddings);

  // For `only_kept`, see Attention.
  at::Tensor operator()(const at::Tensor& rows, const Layout& layout, bool only_kept) const;

 private:
  Heads Project(const at::Tensor& rows) const;

  const Kernels* kernels_;
  int64_t heads_;
  int64_t key_value_heads_;
  RotarySpec rotary_;
  AttentionRule rule_;
  Linear qkv_;
  Norm query_norm_;
  Norm key_norm_;
};

}  // namespace embank
