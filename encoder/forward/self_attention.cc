#include "encoder/forward/self_attention.h"

#include <cmath>

namespace embank {
namespace {

double Scale(const TransformerSpec& spec) {
  const int terms =
      1 + (spec.relative.content_to_position ? 1 : 0) + (spec.relative.position_to_content ? 1 : 0);
  return 1 / std::sqrt(terms * spec.head_width);
}

}  // namespace

SelfAttention::SelfAttention(const WeightLoader& loader, const TransformerSpec& spec,
                             const LayerSpec& layer, const at::Tensor& relative_embeddings)
    : kernels_(&loader.kernels),
      heads_(spec.heads),
      key_value_heads_(spec.key_value_heads),
      rotary_base_(layer.rotary_base),
      rule_{.scale = Scale(spec), .causal = spec.causal, .reach = layer.reach},
      qkv_(loader, spec.names.qkv,
           {.inputs = spec.width,
            .outputs = {heads_ * spec.head_width, key_value_heads_ * spec.head_width,
                        key_value_heads_ * spec.head_width},
            .bias = spec.attention_bias}),
      query_norm_(loader, spec.names.query_norm, spec.head_width, spec.norm),
      key_norm_(loader, spec.names.key_norm, spec.head_width, spec.norm) {
  if (spec.relative.kind == RelativeSpec::Kind::kBias)
    rule_.distance_bias = relative_embeddings.t().div(rule_.scale).contiguous();
  const auto project = [&](const std::string& own_projection, at::Tensor Heads::* part) {
    const at::Tensor rows =
        own_projection.empty()
            ? Project(relative_embeddings).*part
            : Linear(loader, {own_projection},
                     {spec.width, {heads_ * spec.head_width}})(relative_embeddings)
                  .unflatten(1, {heads_, -1});
    return rows.permute({1, 2, 0}).contiguous();
  };
  if (spec.relative.position_to_content)
    rule_.position_queries = project(spec.names.position_query, &Heads::queries);
  if (spec.relative.content_to_position)
    rule_.position_keys = project(spec.names.position_key, &Heads::keys);
}

Heads SelfAttention::Project(const at::Tensor& rows) const {
  const std::vector<at::Tensor> parts =
      qkv_(rows)
          .unflatten(1, {heads_ + (2 * key_value_heads_), -1})
          .split_with_sizes({heads_, key_value_heads_, key_value_heads_}, 1);
  return {.queries = query_norm_(parts[0]), .keys = key_norm_(parts[1]), .values = parts[2]};
}

at::Tensor SelfAttention::operator()(const at::Tensor& rows, const Layout& layout,
                                     bool only_kept) const {
  const Heads heads = Project(rows);
  if (rotary_base_ > 0) {
    kernels_->Rotate(heads.queries, layout.rotations.at(rotary_base_));
    kernels_->Rotate(heads.keys, layout.rotations.at(rotary_base_));
  }
  return layout.attention->Apply(heads, rule_, only_kept).flatten(1);
}

}  // namespace embank
