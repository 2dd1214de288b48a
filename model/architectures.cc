#include "model/architectures.h"

#include <array>
#include <map>

#include "absl/strings/str_join.h"
#include "base/status.h"
#include "base/text.h"
#include "model/config.h"

namespace embank {
namespace {

Activation ReadActivation(Config& config, std::string_view key) {
  using enum Activation;
  const std::map<std::string, Activation> known = {{"gelu", kGelu},
                                                   {"gelu_python", kGelu},
                                                   {"gelu_new", kGeluTanh},
                                                   {"gelu_fast", kGeluTanh},
                                                   {"gelu_pytorch_tanh", kGeluTanh},
                                                   {"relu", kRelu},
                                                   {"silu", kSilu},
                                                   {"swish", kSilu}};
  const auto name = config.Get<std::string>(key, "gelu");
  if (known.contains(name)) return known.at(name);
  config.Reject(key, absl::StrCat("is ", Quote(name), ", an activation that embank lacks"),
                absl::StatusCode::kUnimplemented);
  return kGelu;
}

TransformerSpec Bert(Config& config) {
  config.RequireDefault("position_embedding_type", "absolute");
  config.RequireDefault("is_decoder", false);
  return {.names = {.prefix = "bert.",
                    .word_embeddings = "embeddings.word_embeddings",
                    .position_embeddings = "embeddings.position_embeddings",
                    .type_embeddings = "embeddings.token_type_embeddings",
                    .embedding_norm = "embeddings.LayerNorm",
                    .layer = "encoder.layer.",
                    .query = "attention.self.query",
                    .key = "attention.self.key",
                    .value = "attention.self.value",
                    .attention_output = "attention.output.dense",
                    .attention_norm = "attention.output.LayerNorm",
                    .expansion = "intermediate.dense",
                    .contraction = "output.dense",
                    .output_norm = "output.LayerNorm",
                    .pooler = "pooler.dense"},
          .layers = config.Size("num_hidden_layers", 12),
          .width = config.Size("hidden_size", 768),
          .heads = config.Size("num_attention_heads", 12),
          .inner_width = config.Size("intermediate_size", 3072),
          .activation = ReadActivation(config, "hidden_act"),
          .norm_epsilon = config.Get("layer_norm_eps", 1e-12),
          .positions = config.Size("max_position_embeddings", 512)};
}

TransformerSpec Roberta(Config& config) {
  TransformerSpec spec = Bert(config);
  spec.names.prefix = "roberta.";
  const int padding_id = config.Get("pad_token_id", 1);
  if (padding_id < 0 || padding_id >= spec.positions)
    config.Reject("pad_token_id", "is out of range");
  spec.positions_follow_id = padding_id;
  return spec;
}

TransformerSpec DistilBert(Config& config) {
  return {.names = {.prefix = "distilbert.",
                    .word_embeddings = "embeddings.word_embeddings",
                    .position_embeddings = "embeddings.position_embeddings",
                    .embedding_norm = "embeddings.LayerNorm",
                    .layer = "transformer.layer.",
                    .query = "attention.q_lin",
                    .key = "attention.k_lin",
                    .value = "attention.v_lin",
                    .attention_output = "attention.out_lin",
                    .attention_norm = "sa_layer_norm",
                    .expansion = "ffn.lin1",
                    .contraction = "ffn.lin2",
                    .output_norm = "output_layer_norm"},
          .layers = config.Size("n_layers", 6),
          .width = config.Size("dim", 768),
          .heads = config.Size("n_heads", 12),
          .inner_width = config.Size("hidden_dim", 3072),
          .activation = ReadActivation(config, "activation"),
          .positions = config.Size("max_position_embeddings", 512)};
}

constexpr std::array kArchitectures = {
    Architecture{"bert", 1, "BertTokenizer", Bert},
    Architecture{"distilbert", 1, "DistilBertTokenizer", DistilBert},
    Architecture{"roberta", 1, "RobertaTokenizer", Roberta},
    Architecture{"xlm-roberta", 1, "XLMRobertaTokenizer", Roberta},
};

}  // namespace

absl::StatusOr<const Architecture*> FindArchitecture(std::string_view name) {
  for (const Architecture& architecture : kArchitectures) {
    if (architecture.name == name) return &architecture;
  }
  const auto append_name = [](std::string* out, const Architecture& known) {
    out->append(known.name);
  };
  return Unsupported("its architecture ", Quote(name), " is not supported (embank runs: ",
                     absl::StrJoin(kArchitectures, ", ", append_name), ").");
}

}  // namespace embank
