// The forward pass: token ids to hidden states. Like LibTorch, it reports errors by throwing.

#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <map>
#include <set>
#include <vector>

#include "base/model_spec.h"
#include "encoder/layers.h"

namespace embank {

// The only kind of batch: sequences end to end, with no padding.
struct PackedTokens {
  std::vector<int64_t> ids;
  std::vector<int64_t> type_ids;
  std::vector<int64_t> starts = {0};  // Of each sequence, and then the total.
};

// [tokens, width] by layer, 0 being the embeddings.
using HiddenStates = std::map<int, at::Tensor>;

// Immutable once built.
class Transformer {
 public:
  Transformer(const TransformerSpec& spec, const WeightLoader& loader);

  // Stops at the highest of `layers`.
  HiddenStates Forward(const PackedTokens& tokens, const std::set<int>& layers) const;

  int64_t vocabulary_size() const { return word_embeddings_.size(0); }

 private:
  struct Block {
    Linear qkv;
    Linear attention_output;
    LayerNorm attention_norm;
    Linear expansion;
    Linear contraction;
    LayerNorm output_norm;
  };

  std::vector<int64_t> Positions(const PackedTokens& tokens) const;
  at::Tensor Embed(const PackedTokens& tokens) const;

  TransformerSpec spec_;
  at::Tensor word_embeddings_;
  at::Tensor position_embeddings_;
  at::Tensor type_embeddings_;
  LayerNorm embedding_norm_;
  std::vector<Block> blocks_;
};

}  // namespace embank
