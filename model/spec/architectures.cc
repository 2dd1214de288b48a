#include "model/spec/architectures.h"

#include <array>
#include <map>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "base/text.h"
#include "model/spec/config.h"

namespace embank {
namespace {

Activation ReadActivation(Config& config, std::string_view key, std::string fallback = "gelu") {
  using enum Activation;
  const std::map<std::string, Activation> known = {{"gelu", kGelu},
                                                   {"gelu_python", kGelu},
                                                   {"gelu_new", kGeluTanh},
                                                   {"gelu_fast", kGeluTanh},
                                                   {"gelu_pytorch_tanh", kGeluTanh},
                                                   {"relu", kRelu},
                                                   {"silu", kSilu},
                                                   {"swish", kSilu},
                                                   {"tanh", kTanh}};
  const auto name = config.Get(key, std::move(fallback));
  if (known.contains(name)) return known.at(name);
  config.Refuse(key, absl::StrCat("is ", Quote(name), ", an activation that embank lacks"));
  return kGelu;
}

std::vector<LayerSpec> ReadLayers(Config& config, std::string_view key, int fallback) {
  constexpr int kMost = 1 << 10;
  const int count = config.Size(key, fallback);
  if (count > kMost) config.Reject(key, "is out of range");
  return std::vector<LayerSpec>(std::min(count, kMost));
}

// transformers 5 writes `parameters`; earlier versions write `key`.
double ReadRotaryBase(Config& config, Config parameters, std::string_view key, double fallback) {
  const std::optional<double> modern = parameters.Find<double>("rope_theta");
  if (!modern && config.json().contains(key) && !config.Find<double>(key)) {
    config.Refuse(key, "is null, which each version of transformers takes in its own way",
                  /*needs_own_code=*/true);
  }
  const double base = modern.value_or(config.Get(key, fallback));
  config.Fail(parameters.status());
  if (base <= 0) config.Reject(key, "is out of range");
  return base;
}

// A list, or a text such as "p2c|c2p".
std::set<std::string> ReadFlags(Config& config, std::string_view key) {
  if (!config.Get(key, nlohmann::json()).is_string())
    return config.Get<std::set<std::string>>(key, {});
  return absl::StrSplit(absl::AsciiStrToLower(config.Get<std::string>(key, "")),
                        absl::ByAnyChar("| "), absl::SkipEmpty());
}

// What a config.json that leaves them out stands for.
struct Sizes {
  int layers = 12;
  int width = 768;
  int heads = 12;
  int inner_width = 3072;
};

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

std::vector<LayerSpec> ReadGlobalAndLocalLayers(Config& config) {
  Config rope("config.json", config.Get("rope_parameters", nlohmann::json()));
  const auto base = [&](std::string_view type, std::string_view key, double fallback) {
    return ReadRotaryBase(config, rope.Part(type, RotaryKeys()), key, fallback);
  };
  const LayerSpec global{base("full_attention", "global_rope_theta", 160'000)};
  const LayerSpec local{base("sliding_attention", "local_rope_theta", 10'000),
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

TransformerSpec Qwen3(Config& config) {
  for (const std::string& type : config.Get<std::vector<std::string>>("layer_types", {})) {
    if (type != "full_attention") config.Refuse("layer_types", "has other than full attention");
  }
  const bool is_causal = config.Get("is_causal", true);
  if (is_causal != config.Flag("is_causal", true)) config.Reject("is_causal", "is null");
  const LayerSpec layer{
      ReadRotaryBase(config, config.Part("rope_parameters", RotaryKeys()), "rope_theta", 10'000)};
  return {
      .names = {.prefix = "model.",
                .word_embeddings = "embed_tokens",
                .layer = "layers.",
                .qkv = {"self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"},
                .query_norm = "self_attn.q_norm",
                .key_norm = "self_attn.k_norm",
                .attention_output = "self_attn.o_proj",
                .attention_norm = "input_layernorm",
                .expansion = {"mlp.gate_proj", "mlp.up_proj"},
                .contraction = "mlp.down_proj",
                .feed_forward_norm = "post_attention_layernorm",
                .final_norm = "norm"},
      .layers = std::vector(ReadLayers(config, "num_hidden_layers", 32).size(), layer),
      .width = config.Size("hidden_size", 4096),
      .heads = config.Size("num_attention_heads", 32),
      .key_value_heads = config.Size("num_key_value_heads", config.Size("num_attention_heads", 32)),
      .head_width = config.Size("head_dim", 128),
      .inner_width = config.Size("intermediate_size", 22016),
      .activation = ReadActivation(config, "hidden_act", "silu"),
      .gated = true,
      .causal = is_causal,
      .attention_bias = config.Get("attention_bias", false),
      .feed_forward_bias = false,
      .norm = {.epsilon = config.Get("rms_norm_eps", 1e-6), .centered = false, .bias = false},
      .norm_first = true,
      .positions = config.Size("max_position_embeddings", 32768)};
}

constexpr std::array kArchitectures = {
    Architecture{"bert", 1, "BertTokenizer", BertKeys, Bert},
    Architecture{"camembert", 1, "CamembertTokenizer", BertKeys, Roberta},
    Architecture{"deberta-v2", 1, "DebertaV2Tokenizer", DebertaKeys, DebertaV2},
    Architecture{"distilbert", 1, "BertTokenizer", DistilBertKeys, DistilBert},
    Architecture{"electra", 1, "BertTokenizer", BertKeys, Electra},
    Architecture{"ernie", 1, "BertTokenizer", BertKeys, Ernie},
    Architecture{"modernbert", 1, "TokenizersBackend", ModernBertKeys, ModernBert},
    Architecture{"mpnet", 1, "MPNetTokenizer", MpnetKeys, Mpnet},
    Architecture{"qwen3", 1, "Qwen2Tokenizer", Qwen3Keys, Qwen3},
    Architecture{"roberta", 1, "RobertaTokenizer", BertKeys, Roberta},
    Architecture{"xlm-roberta", 1, "XLMRobertaTokenizer", BertKeys, Roberta},
};

}  // namespace

absl::StatusOr<const Architecture*> FindArchitecture(std::string_view name) {
  for (const Architecture& architecture : kArchitectures) {
    if (architecture.name == name) return &architecture;
  }
  const auto append_name = [](std::string* out, const Architecture& known) {
    out->append(known.name);
  };
  return Unsupported("its architecture ", Quote(name), " is not built in (these are: ",
                     absl::StrJoin(kArchitectures, ", ", append_name), ").");
}

absl::StatusOr<const Architecture*> ApplyArchitecture(Config& config) {
  absl::StatusOr<const Architecture*> architecture =
      FindArchitecture(config.Get<std::string>("model_type", ""));
  if (config.Get("auto_map", nlohmann::json::object()).contains("AutoModel")) {
    config.Refuse("auto_map", "names code of the model's own, which embank does not run",
                  /*needs_own_code=*/true);
  }
  if (architecture.ok()) config.Apply({&ModelKeys(), &(*architecture)->keys()});
  EMBANK_RETURN_IF_ERROR(config.status());
  return architecture;
}

}  // namespace embank
