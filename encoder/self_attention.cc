#include "encoder/self_attention.h"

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
    : heads_(spec.heads),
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
  const auto project = [&](const std::string& own_projection, int part) {
    const at::Tensor rows =
        own_projection.empty()
            ? Project(relative_embeddings)[part]
            : Linear(loader, {own_projection},
                     {spec.width, {heads_ * spec.head_width}})(relative_embeddings)
                  .unflatten(1, {heads_, -1});
    return rows.permute({1, 2, 0}).mul(rule_.scale).contiguous();
  };
  if (spec.relative.position_to_content) position_queries_ = project(spec.names.position_query, 0);
  if (spec.relative.content_to_position) position_keys_ = project(spec.names.position_key, 1);
}

std::vector<at::Tensor> SelfAttention::Project(const at::Tensor& rows) const {
  return qkv_(rows)
      .unflatten(1, {heads_ + (2 * key_value_heads_), -1})
      .split_with_sizes({heads_, key_value_heads_, key_value_heads_}, 1);
}

at::Tensor SelfAttention::ScoreDistances(const at::Tensor& queries, const at::Tensor& keys,
                                         const Distances& distances) const {
  if (!position_keys_.defined()) return distances.KeyScores(keys, position_queries_).contiguous();
  at::Tensor scores = distances.QueryScores(queries, position_keys_);
  if (position_queries_.defined()) scores.add_(distances.KeyScores(keys, position_queries_));
  return scores;
}

at::Tensor SelfAttention::operator()(const at::Tensor& rows, const Layout& layout) const {
  const std::vector<at::Tensor> qkv = Project(rows);
  const at::Tensor queries = query_norm_(qkv[0]);
  const at::Tensor keys = key_norm_(qkv[1]);
  if (rotary_base_ > 0) {
    layout.rotations.at(rotary_base_).Apply(queries);
    layout.rotations.at(rotary_base_).Apply(keys);
  }
  AttentionRule rule = rule_;
  if (layout.bias.defined()) {
    rule.bias = [&layout](const at::Tensor& q, const at::Tensor& k) {
      return layout.bias.narrow(2, 0, q.size(2)).narrow(3, 0, k.size(2));
    };
  } else if (layout.distances) {
    rule.bias = [&](const at::Tensor& q, const at::Tensor& k) {
      return ScoreDistances(q, k, *layout.distances);
    };
  }
  return Attend(queries, keys, qkv[2], layout.runs, rule).flatten(1);
}

}  // namespace embank
