// CLIP's text model.

#include <algorithm>

#include "model/spec/families/families.h"
#include "model/spec/families/settings.h"

namespace embank::families {

TransformerSpec ClipText(Config& config) {
  config.Require("is_causal", true);
  // With this mistaken id in the first checkpoints, transformers takes the highest id for the end.
  constexpr int kFirstEndId = 2;
  const int end_id = config.Get("eos_token_id", 49407);
  if (end_id < 0 || (config.json().contains("eos_token_id") && !config.Find<int>("eos_token_id")))
    config.Reject("eos_token_id", "is not a token's id");
  const auto classes = config.Get<std::vector<std::string>>("architectures", {});
  const bool projects = std::ranges::count(classes, "CLIPTextModelWithProjection") > 0;
  return {.names = {.prefix = "text_model.",
                    .are_renamed = true,
                    .word_embeddings = "embeddings.token_embedding",
                    .position_embeddings = "embeddings.position_embedding",
                    .layer = "encoder.layers.",
                    .qkv = {"self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"},
                    .attention_output = "self_attn.out_proj",
                    .attention_norm = "layer_norm1",
                    .expansion = {"mlp.fc1"},
                    .contraction = "mlp.fc2",
                    .feed_forward_norm = "layer_norm2",
                    .final_norm = "final_layer_norm",
                    .projection = projects ? "text_projection" : ""},
          .layers = ReadLayers(config, "num_hidden_layers", 12),
          .width = config.Size("hidden_size", 512),
          .heads = config.Size("num_attention_heads", 8),
          .inner_width = config.Size("intermediate_size", 2048),
          .activation = ReadActivation(config, "hidden_act", "quick_gelu"),
          .causal = true,
          .norm = {.epsilon = config.Get("layer_norm_eps", 1e-5)},
          .norm_first = true,
          .positions = config.Size("max_position_embeddings", 77),
          .pooled_id = end_id == kFirstEndId ? -1 : end_id,
          .projection_width = config.Size("projection_dim", 512)};
}

TransformerSpec Clip(Config& config) {
  const bool is_older = config.Find<nlohmann::json>("text_config_dict").has_value();
  Config text = NestedConfig(config, is_older ? "text_config_dict" : "text_config");
  text.Apply({&ModelKeys(), &ClipKeys()});
  TransformerSpec spec = ClipText(text);
  config.Fail(text.status());
  spec.names.projection = "text_projection";
  spec.projection_width = config.Size("projection_dim", 512);
  return spec;
}

}  // namespace embank::families
