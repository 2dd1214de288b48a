// The forward pass: token ids to hidden states.

#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "encoder/forward/embeddings.h"
#include "encoder/forward/layers.h"
#include "encoder/forward/self_attention.h"
#include "model/spec/transformer_spec.h"

namespace embank {

// The only kind of batch: sequences end to end, with no padding. A GPU is fastest
// when they are in order of length.
struct PackedTokens {
  std::vector<int64_t> ids;
  std::vector<int64_t> type_ids;
  std::vector<int64_t> starts = {0};  // Of each sequence, and then the total. None is empty.
  std::vector<int64_t> kept;  // The tokens whose states are wanted, in rising order. Not none.
};

// [kept tokens, width] by layer, 0 being the embeddings.
using HiddenStates = std::map<int, at::Tensor>;

// Immutable once built, and thread-safe.
class Transformer {
 public:
  Transformer(const TransformerSpec& spec, const WeightLoader& loader);

  // Stops at the highest of `layers`, and there computes little but the kept tokens.
  HiddenStates Forward(const PackedTokens& tokens, const std::set<int>& layers) const;

  const Embeddings& embeddings() const { return embeddings_; }

 private:
  struct Block {
    SelfAttention attention;
    Linear attention_output;
    Norm attention_norm;
    FeedForward feed_forward;
    Norm feed_forward_norm;
  };

  std::vector<int64_t> Positions(const PackedTokens& tokens) const;
  Layout LayOut(const PackedTokens& tokens, const at::Tensor& positions) const;
  // The rest of a block, given its attention's result.
  at::Tensor Finish(const Block& block, const at::Tensor& states, const at::Tensor& context) const;

  TransformerSpec spec_;
  const Kernels* kernels_;
  at::TensorOptions options_;
  Embeddings embeddings_;
  std::vector<Block> blocks_;
  std::optional<Convolution> convolution_;
  Norm convolution_norm_;
  Norm final_norm_;
};

}  // namespace embank
