#pragma once

#include <ATen/core/Tensor.h>

#include <map>
#include <optional>
#include <vector>

#include "base/transformer_spec.h"
#include "encoder/attention.h"
#include "encoder/layers.h"
#include "encoder/positions.h"

namespace embank {

// What all layers share of one batch's layout.
struct Layout {
  std::vector<Run> runs;
  std::map<double, Rotation> rotations;  // By base.
  std::optional<Distances> distances;
  at::Tensor bias;
};

// One layer's attention, up to its output projection. Like LibTorch, it reports errors by throwing.
class SelfAttention {
 public:
  // `relative_embeddings` is needed only for disentangled attention.
  SelfAttention(const WeightLoader& loader, const TransformerSpec& spec, const LayerSpec& layer,
                const at::Tensor& relative_embeddings);

  at::Tensor operator()(const at::Tensor& rows, const Layout& layout) const;

 private:
  // Queries, keys and values, each [tokens, heads, width].
  std::vector<at::Tensor> Project(const at::Tensor& rows) const;
  at::Tensor ScoreDistances(const at::Tensor& queries, const at::Tensor& keys,
                            const Distances& distances) const;

  int64_t heads_;
  int64_t key_value_heads_;
  double rotary_base_;
  AttentionRule rule_;
  Linear qkv_;
  Norm query_norm_;
  Norm key_norm_;
  // Disentangled attention: the relative embeddings, projected and scaled. [heads, width, rows]
  at::Tensor position_queries_;
  at::Tensor position_keys_;
};

}  // namespace embank
