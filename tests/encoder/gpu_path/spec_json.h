// A TransformerSpec as JSON, which takes it from describe_model.cc to bridge.cc.

#pragma once

#include <nlohmann/json.hpp>

#include "model/spec/transformer_spec.h"

template <>
struct nlohmann::adl_serializer<std::optional<int>> {
  static void to_json(json& out, const std::optional<int>& value) {
    out = value ? json(*value) : json();
  }
  static void from_json(const json& in, std::optional<int>& value) {
    value = in.is_null() ? std::nullopt : std::optional(in.get<int>());
  }
};

namespace embank {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TensorNames, word_embeddings, position_embeddings,
                                   type_embeddings, task_embeddings, embedding_norm,
                                   embedding_projection, relative_embeddings, relative_norm, layer,
                                   qkv, query_norm, key_norm, position_query, position_key,
                                   attention_output, attention_norm, expansion, contraction,
                                   feed_forward_norm, convolution, convolution_norm, final_norm,
                                   rotary_rates, own_relative_embeddings, attention_output_norm,
                                   feed_forward_output_norm)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(NormSpec, epsilon, centered, bias, adds_one)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RotarySpec, base, factor, short_wave, long_wave)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LayerSpec, rotary, reach)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RelativeSpec, kind, buckets, max_distance, content_to_position,
                                   position_to_content)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ConvolutionSpec, kernel, groups, activation)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TransformerSpec, names, layers, width, embedding_width, heads,
                                   key_value_heads, head_width, inner_width, activation, gated,
                                   causal, attention_bias, feed_forward_bias, norm, norm_first,
                                   positions, positions_follow_id, relative, convolution,
                                   gate_is_second, attention_output_bias, contraction_bias,
                                   embedding_scale, score_scale, score_limit, dropped_id,
                                   zeroes_masked_padding)

}  // namespace embank
