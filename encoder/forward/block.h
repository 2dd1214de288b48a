#pragma once

#include <ATen/core/Tensor.h>

#include <cstddef>

#include "encoder/forward/layers.h"
#include "encoder/forward/self_attention.h"
#include "model/spec/transformer_spec.h"

namespace embank {

// One layer of a transformer: attention, and then feed-forward.
class Block {
 public:
  // `loader` is the whole model's. For `relative_embeddings`, see SelfAttention.
  static Block Load(const WeightLoader& loader, const TransformerSpec& spec, size_t layer,
                    const at::Tensor& relative_embeddings);

  // For `only_kept`, see Attention.
  at::Tensor Attend(const at::Tensor& states, const Layout& layout, bool only_kept) const;
  // The rest, for any of the tokens, given their result of Attend. It may overwrite `states`.
  at::Tensor Finish(const at::Tensor& states, const at::Tensor& context) const;

 private:
  Block(const WeightLoader& own, const TransformerSpec& spec, size_t layer,
        const at::Tensor& relative_embeddings);

  bool norm_first_;
  bool norms_outputs_;
  SelfAttention attention_;
  Linear attention_output_;
  Norm attention_norm_;
  Norm attention_output_norm_;
  FeedForward feed_forward_;
  Norm feed_forward_norm_;
  Norm feed_forward_output_norm_;
};

}  // namespace embank
