// Llama and its descendants, alone or as the text part of a vision-language model.

#include <algorithm>
#include <cmath>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "model/spec/families/families.h"
#include "model/spec/families/settings.h"

namespace embank::families {
namespace {

struct DecoderDefaults {
  Sizes sizes;
  int key_value_heads = 0;  // In these two, 0 stands for what the other sizes imply.
  int head_width = 0;
  int positions = 32768;
  double epsilon = 1e-6;
};

TransformerSpec LikeLlama(Config& config, const DecoderDefaults& usual) {
  const bool is_causal = config.Get("is_causal", true);
  if (is_causal != config.Flag("is_causal", true)) config.Reject("is_causal", "is null");
  const int width = config.Size("hidden_size", usual.sizes.width);
  const int heads = config.Size("num_attention_heads", usual.sizes.heads);
  const bool has_own_count =
      usual.key_value_heads > 0 && !config.json().contains("num_key_value_heads");
  return {.names = {.prefix = "model.",
                    .word_embeddings = "embed_tokens",
                    .layer = "layers.",
                    .qkv = {"self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"},
                    .attention_output = "self_attn.o_proj",
                    .attention_norm = "input_layernorm",
                    .expansion = {"mlp.gate_proj", "mlp.up_proj"},
                    .contraction = "mlp.down_proj",
                    .feed_forward_norm = "post_attention_layernorm",
                    .final_norm = "norm"},
          .layers = ReadLayers(config, "num_hidden_layers", usual.sizes.layers),
          .width = width,
          .heads = heads,
          .key_value_heads =
              config.Size("num_key_value_heads", has_own_count ? usual.key_value_heads : heads),
          .head_width =
              config.Size("head_dim", usual.head_width > 0 ? usual.head_width : width / heads),
          .inner_width = config.Size("intermediate_size", usual.sizes.inner_width),
          .activation = ReadActivation(config, "hidden_act", "silu"),
          .gated = true,
          .causal = is_causal,
          .attention_bias = config.Get("attention_bias", false),
          .feed_forward_bias = config.Get("mlp_bias", false),
          .norm = {.epsilon = config.Get("rms_norm_eps", usual.epsilon),
                   .centered = false,
                   .bias = false},
          .norm_first = true,
          .positions = config.Size("max_position_embeddings", usual.positions)};
}

// Nothing if "sliding_window" is null. A causal window counts the token itself.
std::optional<int> ReadReach(Config& config, const TransformerSpec& spec) {
  if (config.json().contains("sliding_window") && !config.Find<double>("sliding_window")) return {};
  return config.Size("sliding_window", 4096) - (spec.causal ? 1 : 0);
}

// `is_local` is for a config.json that has no "layer_types".
void MixLayers(Config& config, const LayerSpec& global, const LayerSpec& local,
               absl::FunctionRef<bool(int layer)> is_local, TransformerSpec& spec) {
  const auto types = config.Find<std::vector<std::string>>("layer_types");
  if (types && types->size() != spec.layers.size())
    return config.Reject("layer_types", "does not have one type for each layer");
  for (int layer = 0; layer < std::ssize(spec.layers); ++layer) {
    const bool slides = types ? (*types)[layer] != "full_attention" : is_local(layer);
    if (slides && (!local.reach || (types && (*types)[layer] != "sliding_attention")))
      config.Reject("layer_types", "has other than full attention, or a window of some size");
    spec.layers[layer] = slides ? local : global;
  }
}

TransformerSpec LikeQwen2(Config& config, const DecoderDefaults& usual, double base,
                          int full_layers) {
  TransformerSpec spec = LikeLlama(config, usual);
  spec.attention_bias = true;
  const LayerSpec global{ReadRotary(config, base)};
  const LayerSpec local{global.rotary, config.Get("use_sliding_window", false)
                                           ? ReadReach(config, spec)
                                           : std::nullopt};
  const int first_local = config.Get("max_window_layers", full_layers);
  MixLayers(
      config, global, local, [&](int layer) { return local.reach && layer >= first_local; }, spec);
  return spec;
}

TransformerSpec LikeGemma(Config& config, int positions) {
  config.Require("is_causal", !config.Get("use_bidirectional_attention", false));
  TransformerSpec spec = LikeLlama(config, {{26, 2304, 8, 9216}, 4, 256, positions});
  spec.names.feed_forward_norm = "pre_feedforward_layernorm";
  spec.names.attention_output_norm = "post_attention_layernorm";
  spec.names.feed_forward_output_norm = "post_feedforward_layernorm";
  spec.activation = ReadActivation(config, "hidden_activation", "gelu_pytorch_tanh");
  spec.norm.adds_one = spec.overflows_float16 = true;
  spec.embedding_scale = std::sqrt(spec.width);
  spec.score_scale = 1 / std::sqrt(config.Size("query_pre_attn_scalar", 256));
  return spec;
}

// Where each version of transformers has saved the text part.
TransformerSpec AsTextPart(TransformerSpec spec) {
  spec.names.other_prefixes = {"model.language_model.", "language_model.model.", "language_model."};
  spec.names.are_renamed = true;
  return spec;
}

TransformerSpec ReadTextPart(Config& config, const std::string& usual_type) {
  Config text = NestedConfig(config, "text_config");
  const std::string type = text.Get("model_type", usual_type);
  const auto read = [&](const KeyTable& keys, TransformerSpec (*describe)(Config&)) {
    text.Apply({&ModelKeys(), &keys});
    TransformerSpec spec = AsTextPart(describe(text));
    config.Fail(text.status());
    return spec;
  };
  if (usual_type == "gemma3_text") return read(Gemma3Keys(), Gemma3);
  if (type == "mistral") return read(MistralKeys(), Mistral);
  if (type == "qwen2") return read(Qwen2Keys(), Qwen2);
  if (type != "llama")
    text.Refuse("model_type",
                absl::StrCat("is ", Quote(type), ", and not llama, mistral or qwen2"));
  return read(LlamaKeys(), Llama);
}

}  // namespace

TransformerSpec Llama(Config& config) {
  TransformerSpec spec = LikeLlama(config, {.sizes = {32, 4096, 32, 11008}, .positions = 2048});
  std::ranges::fill(spec.layers, LayerSpec{ReadRotary(config, 10'000)});
  return spec;
}

TransformerSpec Mistral(Config& config) {
  TransformerSpec spec = LikeLlama(config, {{32, 4096, 32, 14336}, 8, 0, 131072});
  std::ranges::fill(spec.layers, LayerSpec{ReadRotary(config, 10'000), ReadReach(config, spec)});
  return spec;
}

TransformerSpec Qwen2(Config& config) {
  return LikeQwen2(config, {{32, 4096, 32, 22016}, 32}, 10'000, 28);
}

TransformerSpec Qwen3(Config& config) {
  for (const std::string& type : config.Get<std::vector<std::string>>("layer_types", {})) {
    if (type != "full_attention") config.Refuse("layer_types", "has other than full attention");
  }
  TransformerSpec spec = LikeLlama(config, {.sizes = {32, 4096, 32, 22016}, .head_width = 128});
  spec.names.query_norm = "self_attn.q_norm";
  spec.names.key_norm = "self_attn.k_norm";
  const double base =
      ReadRotaryBase(config, config.Part("rope_parameters", RotaryKeys()), "rope_theta", 10'000);
  std::ranges::fill(spec.layers, LayerSpec{{base}});
  return spec;
}

TransformerSpec Gemma2(Config& config) {
  TransformerSpec spec = LikeGemma(config, 8192);
  const bool is_set = config.json().contains("attn_logit_softcapping");
  spec.score_limit = config.Get("attn_logit_softcapping", is_set ? 0.0 : 50.0);
  if (spec.score_limit <= 0 && config.Find<double>("attn_logit_softcapping"))
    config.Reject("attn_logit_softcapping", "is out of range");
  const RotarySpec rotary = ReadRotary(config, 10'000);
  MixLayers(
      config, {rotary}, {rotary, ReadReach(config, spec)}, [](int layer) { return layer % 2 == 0; },
      spec);
  return spec;
}

TransformerSpec Gemma3(Config& config) {
  TransformerSpec spec = LikeGemma(config, 131072);
  spec.names.query_norm = "self_attn.q_norm";
  spec.names.key_norm = "self_attn.k_norm";
  spec.causal = !config.Get("use_bidirectional_attention", false);
  std::optional<int> reach = ReadReach(config, spec);
  if (reach && !spec.causal) *reach /= 2;

  // An older "rope_scaling" is for the global layers.
  nlohmann::json parameters = config.Get("rope_parameters", nlohmann::json::object());
  const auto scaling = config.Get("rope_scaling", nlohmann::json::object());
  if (parameters.is_object() && scaling.is_object() && !scaling.empty()) {
    nlohmann::json& global = parameters["full_attention"];
    if (global.is_null()) global = {{"rope_type", "default"}};
    if (global.is_object()) global.update(scaling);
  }
  Config rope("config.json", parameters);
  const auto read = [&](std::string_view type, std::string_view key, double base) {
    return ReadRotary(config, rope.Part(type, ScaledRotaryKeys()), key, base);
  };
  const int period = config.Size("sliding_window_pattern", 6);
  MixLayers(
      config, {read("full_attention", "rope_theta", 1e6)},
      {read("sliding_attention", "rope_local_base_freq", 1e4), reach},
      [period](int layer) { return (layer + 1) % period != 0; }, spec);
  return spec;
}

TransformerSpec Gemma3Vision(Config& config) { return ReadTextPart(config, "gemma3_text"); }
TransformerSpec Llava(Config& config) { return ReadTextPart(config, "llama"); }
TransformerSpec Mistral3(Config& config) { return ReadTextPart(config, "mistral"); }

TransformerSpec Qwen2Vl(Config& config) {
  const auto read = [](Config& text) {
    text.Require("is_causal", true);
    TransformerSpec spec = LikeQwen2(text, {{80, 8192, 64, 29568}, 8, 0, 32768, 1e-5}, 1e6, 80);
    text.Require("head_dim", spec.width / spec.heads);
    return AsTextPart(std::move(spec));
  };
  // Older versions keep the text's settings at the top.
  if (!config.Find<nlohmann::json>("text_config")) return read(config);
  Config text = NestedConfig(config, "text_config");
  text.Apply({&ModelKeys(), &Qwen2Keys()});
  TransformerSpec spec = read(text);
  config.Fail(text.status());
  return spec;
}

}  // namespace embank::families
