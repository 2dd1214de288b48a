// The encoders of T5, mT5 and UMT5.

#include "absl/strings/strip.h"
#include "base/view.h"
#include "model/spec/families/families.h"
#include "model/spec/families/settings.h"

namespace embank::families {
namespace {

void ReadT5FeedForward(Config& config, const std::string& usual, TransformerSpec& spec) {
  const std::string kind = config.Get("feed_forward_proj", usual);
  std::string_view activation = kind;
  // A saved config.json has what transformers derived from that, and those two keys then win.
  spec.gated = config.Flag("is_gated_act", absl::ConsumePrefix(&activation, "gated-"));
  spec.activation = ReadActivation(config, "dense_act_fn",
                                   kind == "gated-gelu" ? "gelu_new" : std::string(activation));
  spec.names.expansion = {"layer.1.DenseReluDense.wi"};
  if (spec.gated)
    spec.names.expansion = {"layer.1.DenseReluDense.wi_0", "layer.1.DenseReluDense.wi_1"};
}

TransformerSpec LikeT5(Config& config, const Sizes& sizes, const std::string& feed_forward) {
  const int buckets = config.Size("relative_attention_num_buckets", 32);
  TransformerSpec spec{
      .names = {.other_prefixes = {"transformer."},
                .word_embeddings = "encoder.embed_tokens",
                .tied_embeddings = "shared",
                .relative_embeddings =
                    "encoder.block.0.layer.0.SelfAttention.relative_attention_bias",
                .layer = "encoder.block.",
                .qkv = {"layer.0.SelfAttention.q", "layer.0.SelfAttention.k",
                        "layer.0.SelfAttention.v"},
                .attention_output = "layer.0.SelfAttention.o",
                .attention_norm = "layer.0.layer_norm",
                .contraction = "layer.1.DenseReluDense.wo",
                .feed_forward_norm = "layer.1.layer_norm",
                .final_norm = "encoder.final_layer_norm"},
      .layers = ReadLayers(config, "num_layers", sizes.layers),
      .width = config.Size("d_model", sizes.width),
      .heads = config.Size("num_heads", sizes.heads),
      .head_width = config.Size("d_kv", 64),
      .inner_width = config.Size("d_ff", sizes.inner_width),
      .attention_bias = false,
      .feed_forward_bias = false,
      .norm = {.epsilon = config.Get("layer_norm_epsilon", 1e-6), .centered = false, .bias = false},
      .norm_first = true,
      .positions = kMaxWindowedTokens,
      .relative = {.kind = RelativeSpec::Kind::kBias,
                   .buckets = buckets / 2,
                   .max_distance = config.Size("relative_attention_max_distance", 128)},
      .score_scale = 1,
      .overflows_float16 = true};
  if (buckets < 4 || buckets % 2 != 0 || spec.relative.max_distance <= buckets / 4)
    config.Refuse("relative_attention_num_buckets", "is odd, or out of range");
  ReadT5FeedForward(config, feed_forward, spec);
  // transformers takes these for other names of the same four.
  config.Require("num_hidden_layers", spec.layers.size());
  config.Require("hidden_size", spec.width);
  config.Require("num_attention_heads", spec.heads);
  config.Require("head_dim", spec.head_width);
  return spec;
}

}  // namespace

TransformerSpec T5(Config& config) { return LikeT5(config, {6, 512, 8, 2048}, "relu"); }

TransformerSpec Mt5(Config& config) { return LikeT5(config, {8, 512, 6, 1024}, "gated-gelu"); }

TransformerSpec Umt5(Config& config) {
  TransformerSpec spec = Mt5(config);
  spec.names.relative_embeddings.clear();
  spec.names.own_relative_embeddings = "layer.0.SelfAttention.relative_attention_bias";
  return spec;
}

}  // namespace embank::families
