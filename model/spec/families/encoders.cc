// BERT and its descendants.

#include <algorithm>
#include <array>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "model/spec/families/families.h"
#include "model/spec/families/settings.h"

namespace embank::families {
namespace {

// A list, or a text such as "p2c|c2p".
std::set<std::string> ReadFlags(Config& config, std::string_view key) {
  if (!config.Get(key, nlohmann::json()).is_string())
    return config.Get<std::set<std::string>>(key, {});
  return absl::StrSplit(absl::AsciiStrToLower(config.Get<std::string>(key, "")),
                        absl::ByAnyChar("| "), absl::SkipEmpty());
}

TransformerSpec LikeBert(Config& config, std::string prefix, const Sizes& sizes = {}) {
  return {.names = {.prefix = std::move(prefix),
                    .word_embeddings = "embeddings.word_embeddings",
                    .position_embeddings = "embeddings.position_embeddings",
                    .type_embeddings = "embeddings.token_type_embeddings",
                    .embedding_norm = "embeddings.LayerNorm",
                    .layer = "encoder.layer.",
                    .qkv = {"attention.self.query", "attention.self.key", "attention.self.value"},
                    .attention_output = "attention.output.dense",
                    .attention_norm = "attention.output.LayerNorm",
                    .expansion = {"intermediate.dense"},
                    .contraction = "output.dense",
                    .feed_forward_norm = "output.LayerNorm",
                    .pooler = "pooler.dense"},
          .layers = ReadLayers(config, "num_hidden_layers", sizes.layers),
          .width = config.Size("hidden_size", sizes.width),
          .heads = config.Size("num_attention_heads", sizes.heads),
          .inner_width = config.Size("intermediate_size", sizes.inner_width),
          .activation = ReadActivation(config, "hidden_act"),
          .norm = {.epsilon = config.Get("layer_norm_eps", 1e-12)},
          .positions = config.Size("max_position_embeddings", 512)};
}

void ReadDisentangledAttention(Config& config, TransformerSpec& spec) {
  const std::set<std::string> terms = ReadFlags(config, "pos_att_type");
  const bool is_used = config.Get("relative_attention", false);
  if (is_used == terms.empty() ||
      !std::ranges::includes(std::array{"c2p", "p2c"}, terms, std::less<std::string>())) {
    config.Refuse("pos_att_type",
                  "must be c2p, p2c or both with relative attention, and else empty");
  }
  if (!is_used) return;
  const auto size_or = [&config](std::string_view key, int fallback) {
    return config.Get(key, -1.0) > 0 ? config.Size(key) : fallback;
  };
  spec.relative = {.kind = RelativeSpec::Kind::kDisentangled,
                   .buckets = size_or("position_buckets", 0),
                   .max_distance = size_or("max_relative_positions", spec.positions),
                   .content_to_position = terms.contains("c2p"),
                   .position_to_content = terms.contains("p2c")};
  TensorNames& names = spec.names;
  names.relative_embeddings = "encoder.rel_embeddings";
  if (ReadFlags(config, "norm_rel_ebd").contains("layer_norm"))
    names.relative_norm = "encoder.LayerNorm";
  if (config.Get("share_att_key", false)) return;
  if (spec.relative.content_to_position) names.position_key = "attention.self.pos_key_proj";
  if (spec.relative.position_to_content) names.position_query = "attention.self.pos_query_proj";
}

std::vector<LayerSpec> ReadGlobalAndLocalLayers(Config& config) {
  Config rope("config.json", config.Get("rope_parameters", nlohmann::json()));
  const auto base = [&](std::string_view type, std::string_view key, double fallback) {
    return ReadRotaryBase(config, rope.Part(type, RotaryKeys()), key, fallback);
  };
  const LayerSpec global{{base("full_attention", "global_rope_theta", 160'000)}};
  const LayerSpec local{{base("sliding_attention", "local_rope_theta", 10'000)},
                        config.Size("local_attention", 128) / 2};
  config.Require("sliding_window", *local.reach);
  const auto types = config.Get<std::vector<std::string>>("layer_types", {});
  const size_t period = config.Size("global_attn_every_n_layers", 3);
  std::vector<LayerSpec> layers = ReadLayers(config, "num_hidden_layers", 22);
  for (size_t i = 0; i < layers.size(); ++i) {
    const bool is_local = i < types.size() ? types[i] == "sliding_attention" : i % period != 0;
    layers[i] = is_local ? local : global;
  }
  return layers;
}

// nomic-bert and GTE: BERT with rotary positions and a gate.
TransformerSpec LikeRotaryBert(Config& config, std::string prefix, double base, int positions) {
  TransformerSpec spec = LikeBert(config, std::move(prefix));
  spec.names.are_renamed = true;
  spec.names.position_embeddings.clear();
  std::ranges::fill(spec.layers, LayerSpec{ReadRotary(config, base)});
  spec.head_width = config.Size("head_dim", spec.head_width);
  spec.gated = true;
  spec.positions = config.Size("max_position_embeddings", positions);
  return spec;
}

}  // namespace

TransformerSpec Bert(Config& config) { return LikeBert(config, "bert."); }

TransformerSpec Roberta(Config& config) {
  TransformerSpec spec = LikeBert(config, "roberta.");
  const int padding_id = config.Get("pad_token_id", 1);
  if (padding_id < 0 || padding_id >= spec.positions)
    config.Reject("pad_token_id", "is out of range");
  spec.positions_follow_id = padding_id;
  return spec;
}

TransformerSpec Ernie(Config& config) {
  TransformerSpec spec = LikeBert(config, "ernie.");
  if (config.Get("use_task_id", false))
    spec.names.task_embeddings = "embeddings.task_type_embeddings";
  return spec;
}

TransformerSpec Electra(Config& config) {
  TransformerSpec spec =
      LikeBert(config, "electra.", {.width = 256, .heads = 4, .inner_width = 1024});
  spec.embedding_width = config.Size("embedding_size", 128);
  if (spec.embedding_width != spec.width) spec.names.embedding_projection = "embeddings_project";
  return spec;
}

TransformerSpec Mpnet(Config& config) {
  TransformerSpec spec = LikeBert(config, "mpnet.");
  spec.names.type_embeddings.clear();
  spec.names.relative_embeddings = "encoder.relative_attention_bias";
  spec.names.qkv = {"attention.attn.q", "attention.attn.k", "attention.attn.v"};
  spec.names.attention_output = "attention.attn.o";
  spec.names.attention_norm = "attention.LayerNorm";
  spec.positions_follow_id = 1;
  config.Require("relative_attention_num_buckets", 32);
  spec.relative = {.kind = RelativeSpec::Kind::kBias, .buckets = 16, .max_distance = 128};
  return spec;
}

TransformerSpec DebertaV2(Config& config) {
  TransformerSpec spec =
      LikeBert(config, "deberta.", {.layers = 24, .width = 1536, .heads = 24, .inner_width = 6144});
  TensorNames& names = spec.names;
  names.qkv = {"attention.self.query_proj", "attention.self.key_proj", "attention.self.value_proj"};
  names.pooler.clear();  // A classifier's tensors of that name are part of its head.
  if (!config.Get("position_biased_input", true)) names.position_embeddings.clear();
  if (config.Get("type_vocab_size", 0) == 0) names.type_embeddings.clear();
  config.Require("embedding_size", spec.width);
  spec.head_width = config.Size("attention_head_size", spec.head_width);
  spec.norm.epsilon = config.Get("layer_norm_eps", 1e-7);
  ReadDisentangledAttention(config, spec);
  if (config.Get("conv_kernel_size", 0) > 0) {
    names.convolution = "encoder.conv.conv";
    names.convolution_norm = "encoder.conv.LayerNorm";
    spec.convolution = {.kernel = config.Size("conv_kernel_size"),
                        .groups = config.Size("conv_groups", 1),
                        .activation = ReadActivation(config, "conv_act", "tanh")};
  }
  return spec;
}

TransformerSpec DistilBert(Config& config) {
  // transformers takes these for other names of the same three.
  config.Require("num_hidden_layers", config.Size("n_layers", 6));
  config.Require("hidden_size", config.Size("dim", 768));
  config.Require("num_attention_heads", config.Size("n_heads", 12));
  return {.names = {.prefix = "distilbert.",
                    .word_embeddings = "embeddings.word_embeddings",
                    .position_embeddings = "embeddings.position_embeddings",
                    .embedding_norm = "embeddings.LayerNorm",
                    .layer = "transformer.layer.",
                    .qkv = {"attention.q_lin", "attention.k_lin", "attention.v_lin"},
                    .attention_output = "attention.out_lin",
                    .attention_norm = "sa_layer_norm",
                    .expansion = {"ffn.lin1"},
                    .contraction = "ffn.lin2",
                    .feed_forward_norm = "output_layer_norm"},
          .layers = ReadLayers(config, "n_layers", 6),
          .width = config.Size("dim", 768),
          .heads = config.Size("n_heads", 12),
          .inner_width = config.Size("hidden_dim", 3072),
          .activation = ReadActivation(config, "activation"),
          .positions = config.Size("max_position_embeddings", 512)};
}

TransformerSpec ModernBert(Config& config) {
  return {.names = {.prefix = "model.",
                    .word_embeddings = "embeddings.tok_embeddings",
                    .embedding_norm = "embeddings.norm",
                    .layer = "layers.",
                    .qkv = {"attn.Wqkv"},
                    .attention_output = "attn.Wo",
                    .attention_norm = "attn_norm",
                    .expansion = {"mlp.Wi"},
                    .contraction = "mlp.Wo",
                    .feed_forward_norm = "mlp_norm",
                    .final_norm = "final_norm"},
          .layers = ReadGlobalAndLocalLayers(config),
          .width = config.Size("hidden_size", 768),
          .heads = config.Size("num_attention_heads", 12),
          .inner_width = config.Size("intermediate_size", 1152),
          .activation = ReadActivation(config, "hidden_activation"),
          .gated = true,
          .attention_bias = config.Get("attention_bias", false),
          .feed_forward_bias = config.Get("mlp_bias", false),
          .norm = {.epsilon = config.Get("norm_eps", 1e-5), .bias = config.Get("norm_bias", false)},
          .norm_first = true,
          .positions = config.Size("max_position_embeddings", 8192)};
}

TransformerSpec NomicBert(Config& config) {
  TransformerSpec spec = LikeRotaryBert(config, "nomic_bert.", 1000, 2048);
  TensorNames& names = spec.names;
  names.other_prefixes = {"bert."};
  names.embedding_norm = "emb_ln";
  names.layer = "encoder.layers.";
  names.qkv = {"attn.Wqkv"};
  names.attention_output = "attn.out_proj";
  names.attention_norm = "norm1";
  names.expansion = {"mlp.fc12", "mlp.fc11"};
  names.contraction = "mlp.fc2";
  names.feed_forward_norm = "norm2";
  spec.activation = ReadActivation(config, "hidden_act", "silu");
  spec.attention_bias = spec.attention_output_bias = false;
  spec.feed_forward_bias = spec.contraction_bias = false;
  // The authors' own code reads these in place of transformers' keys, and both must agree.
  config.Require("n_layer", spec.layers.size());
  config.Require("n_embd", spec.width);
  config.Require("n_head", spec.heads);
  config.Require("n_inner", spec.inner_width);
  config.Require("layer_norm_epsilon", spec.norm.epsilon);
  config.Require("rotary_emb_base", spec.layers.front().rotary.base);
  config.Require("rotary_emb_fraction", 1.0);
  return spec;
}

TransformerSpec Gte(Config& config) {
  TransformerSpec spec = LikeRotaryBert(config, "gte.", 160'000, 8192);
  TensorNames& names = spec.names;
  names.other_prefixes = {"new."};
  if (config.Get("type_vocab_size", 1) == 0) names.type_embeddings.clear();
  names.qkv = {"attention.qkv_proj"};
  names.attention_output = "attention.o_proj";
  names.attention_norm = "attn_ln";
  names.expansion = {"mlp.up_gate_proj"};
  names.contraction = "mlp.down_proj";
  names.feed_forward_norm = "mlp_ln";
  spec.gate_is_second = true;
  spec.feed_forward_bias = false;
  return spec;
}

TransformerSpec Esm(Config& config) {
  if (config.Get<std::string>("position_embedding_type", "absolute") != "rotary")
    config.Refuse("position_embedding_type", "is not \"rotary\", and embank runs only ESM-2");
  TransformerSpec spec = LikeBert(config, "esm.");
  TensorNames& names = spec.names;
  names.position_embeddings = names.type_embeddings = names.embedding_norm = "";
  names.attention_norm = "attention.LayerNorm";
  names.feed_forward_norm = "LayerNorm";
  names.final_norm = "encoder.emb_layer_norm_after";
  std::ranges::fill(spec.layers, LayerSpec{{ReadRotaryBase(config, {}, "rope_theta", 10'000)}});
  config.Require("head_dim", spec.head_width);
  spec.activation = Activation::kGelu;
  spec.norm_first = true;
  spec.positions = config.Size("max_position_embeddings", 1026);
  if (config.Get("token_dropout", false)) spec.dropped_id = config.Size("mask_token_id");
  spec.zeroes_masked_padding = spec.saves_rotary_rates = spec.runs_past_positions = true;
  return spec;
}

}  // namespace embank::families
