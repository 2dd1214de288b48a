#include "encoder/forward/self_attention.h"

#include <cmath>

#include "encoder/forward/positions.h"

namespace embank {
namespace {

double Scale(const TransformerSpec& spec) {
  if (spec.score_scale > 0) return spec.score_scale;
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
      rotary_(layer.rotary),
      rule_{.scale = Scale(spec),
            .limit = spec.score_limit,
            .causal = spec.causal,
            .reach = layer.reach},
      qkv_(loader, spec.names.qkv,
           {.inputs = spec.width,
            .outputs = {heads_ * spec.head_width, key_value_heads_ * spec.head_width,
                        key_value_heads_ * spec.head_width},
            .bias = spec.attention_bias}),
      query_norm_(loader, spec.names.query_norm, spec.head_width, spec.norm),
      key_norm_(loader, spec.names.key_norm, spec.head_width, spec.norm) {
  if (spec.relative.kind == RelativeSpec::Kind::kBias) {
    const std::string& own = spec.names.own_relative_embeddings;
    const at::Tensor table =
        own.empty() ? relative_embeddings
                    : loader.Load(own + ".weight", {RelativeRows(spec.relative), heads_});
    rule_.distance_bias = table.t().div(rule_.scale).contiguous();
  }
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
  if (rotary_.base > 0) {
    const Rotation& rotation = layout.rotations.at(rotary_);
    const at::Tensor& queries = heads.queries;
    // Unless norms have moved them, they lie side by side.
    if (queries.is_alias_of(heads.keys)) {
      kernels_->Rotate(
          queries.as_strided({queries.size(0), heads_ + key_value_heads_, queries.size(2)},
                             {heads.values.stride(0), queries.size(2), 1}),
          rotation);
    } else {
      kernels_->Rotate(queries, rotation);
      kernels_->Rotate(heads.keys, rotation);
    }
  }
  return layout.attention->Apply(heads, rule_, only_kept).flatten(1);
}

}  // namespace embank
