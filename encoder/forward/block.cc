#include "encoder/forward/block.h"

#include <string>

namespace embank {

Block Block::Load(const WeightLoader& loader, const TransformerSpec& spec, size_t layer,
                  const at::Tensor& relative_embeddings) {
  return {loader.Within(spec.names.layer + std::to_string(layer) + "."), spec, layer,
          relative_embeddings};
}

Block::Block(const WeightLoader& own, const TransformerSpec& spec, size_t layer,
             const at::Tensor& relative_embeddings)
    : norm_first_(spec.norm_first),
      norms_outputs_(!spec.names.attention_output_norm.empty()),
      attention_(own, spec, spec.layers[layer], relative_embeddings),
      attention_output_(own, {spec.names.attention_output},
                        {spec.heads * spec.head_width, {spec.width}, spec.attention_output_bias}),
      attention_norm_(own, spec.HasAttentionNorm(layer) ? spec.names.attention_norm : "",
                      spec.width, spec.norm),
      attention_output_norm_(own, spec.names.attention_output_norm, spec.width, spec.norm),
      feed_forward_(own, spec),
      feed_forward_norm_(own, spec.names.feed_forward_norm, spec.width, spec.norm),
      feed_forward_output_norm_(own, spec.names.feed_forward_output_norm, spec.width, spec.norm) {}

at::Tensor Block::Attend(const at::Tensor& states, const Layout& layout, bool only_kept) const {
  return attention_(norm_first_ ? attention_norm_(states) : states, layout, only_kept);
}

at::Tensor Block::Finish(const at::Tensor& states, const at::Tensor& context) const {
  if (norms_outputs_) {
    const at::Tensor sum = attention_output_norm_(attention_output_(context)).add_(states);
    return feed_forward_output_norm_(feed_forward_(feed_forward_norm_(sum), {})).add_(sum);
  }
  at::Tensor sum = attention_output_(context, states);
  if (norm_first_) return feed_forward_(feed_forward_norm_(sum), sum);
  sum = attention_norm_(sum);
  return feed_forward_norm_(feed_forward_(sum, sum));
}

}  // namespace embank
