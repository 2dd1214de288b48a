#include "model/inspect.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/strip.h"
#include "base/safetensors.h"
#include "base/status.h"
#include "model/architectures.h"
#include "model/config.h"
#include "model/fingerprint.h"
#include "model/pipeline.h"

namespace embank {
namespace {

class FolderSource final : public FileSource {
 public:
  explicit FolderSource(fs::path folder) : folder_(std::move(folder)) {}

  bool Has(const std::string& name) override { return IsFile(folder_ / name); }
  absl::StatusOr<fs::path> Fetch(const std::string& name) override { return folder_ / name; }

 private:
  fs::path folder_;
};

absl::Status ReadTokenizer(ModelFiles& files, const Pipeline& pipeline, std::string default_class,
                           ModelSpec& spec) {
  const fs::path& folder = pipeline.transformer_folder;
  if (!files.Has(folder / "tokenizer.json")) {
    return absl::NotFoundError(
        "it has no tokenizer.json. Load its tokenizer with transformers' AutoTokenizer and call "
        "save_pretrained to write one.");
  }
  TokenizerSpec& tokenizer = spec.tokenizer;
  EMBANK_ASSIGN_OR_RETURN(tokenizer.file, files.Use("tokenizer", folder / "tokenizer.json"));
  EMBANK_ASSIGN_OR_RETURN(
      Config config, files.ReadIfPresent("tokenizer_config", folder / "tokenizer_config.json"));

  const auto full_class = config.Get("tokenizer_class", std::move(default_class));
  const std::string_view tokenizer_class = absl::StripSuffix(full_class, "Fast");
  if (tokenizer_class == "BertTokenizer" || tokenizer_class == "DistilBertTokenizer") {
    tokenizer.bert_normalizer = {.lowercase = config.Get("do_lower_case", true),
                                 .split_chinese = config.Get("tokenize_chinese_chars", true),
                                 .strip_accents = config.Find<bool>("strip_accents")};
  } else if (tokenizer_class == "RobertaTokenizer") {
    tokenizer.add_prefix_space = config.Get("add_prefix_space", false);
  }
  tokenizer.lowercase_first = pipeline.lowercase;
  tokenizer.truncate_left = config.Get<std::string>("truncation_side", "right") == "left";

  // A double, because "no limit" is written as 1e30.
  ModelDescription& model = spec.description;
  const double limit = config.Get<double>("model_max_length", model.max_positions);
  if (limit < 1) config.Reject("model_max_length", "is out of range");
  model.max_tokens = static_cast<int>(std::clamp<double>(limit, 0, model.max_positions));
  model.max_sentence_tokens =
      std::min(pipeline.max_tokens.value_or(model.max_tokens), model.max_positions);
  return config.status();
}

absl::StatusOr<std::set<std::string>> ListShards(ModelFiles& files, const fs::path& folder) {
  if (files.Has(folder / "model.safetensors")) return std::set<std::string>{"model.safetensors"};
  const fs::path index_name = folder / "model.safetensors.index.json";
  if (!files.Has(index_name)) {
    return absl::NotFoundError(
        "it has no model.safetensors. Load it with transformers' AutoModel and call "
        "save_pretrained to write one.");
  }
  EMBANK_ASSIGN_OR_RETURN(Config index, files.Read("weights_index", index_name));
  std::set<std::string> shards;
  for (const auto& [tensor, shard] :
       index.Get<std::map<std::string, std::string>>("weight_map", {})) {
    shards.insert(shard);
  }
  if (shards.empty()) index.Reject("weight_map", "names no file");
  EMBANK_RETURN_IF_ERROR(index.status());
  return shards;
}

// Checks names only, so that a missing tensor is known before any worker starts.
absl::Status CheckTensors(const TensorIndex& tensors, ModelSpec& spec) {
  TensorNames& names = spec.transformer.names;
  if (!tensors.contains(names.prefix + names.word_embeddings + ".weight")) names.prefix.clear();
  const auto has = [&](const std::string& part, const char* suffix, const char* old_suffix) {
    return tensors.contains(names.prefix + part + suffix) ||
           tensors.contains(names.prefix + part + old_suffix);
  };
  const auto require = [&](const std::string& part, bool bias) {
    const char* missing = !has(part, ".weight", ".gamma")        ? ".weight"
                          : bias && !has(part, ".bias", ".beta") ? ".bias"
                                                                 : nullptr;
    if (missing == nullptr) return absl::OkStatus();
    return Invalid("its weights lack the tensor ", names.prefix, part, missing, ".");
  };

  for (const std::string& table :
       {names.word_embeddings, names.position_embeddings, names.type_embeddings}) {
    if (!table.empty()) EMBANK_RETURN_IF_ERROR(require(table, false));
  }
  EMBANK_RETURN_IF_ERROR(require(names.embedding_norm, true));
  for (int layer = 0; layer < spec.transformer.layers; ++layer) {
    for (const std::string& part :
         {names.query, names.key, names.value, names.attention_output, names.attention_norm,
          names.expansion, names.contraction, names.output_norm}) {
      EMBANK_RETURN_IF_ERROR(require(absl::StrCat(names.layer, layer, ".", part), true));
    }
  }
  if (!require(names.pooler, true).ok()) names.pooler.clear();
  spec.description.has_pooler = !names.pooler.empty();
  return absl::OkStatus();
}

absl::Status ReadWeights(ModelFiles& files, const fs::path& folder, ModelSpec& spec) {
  EMBANK_ASSIGN_OR_RETURN(const std::set<std::string> shards, ListShards(files, folder));
  TensorIndex tensors;
  for (const std::string& shard : shards) {
    EMBANK_ASSIGN_OR_RETURN(
        const fs::path path,
        files.Use(absl::StrCat("weights", spec.weights.size()), folder / shard));
    spec.weights.push_back(path);
    EMBANK_ASSIGN_OR_RETURN(TensorIndex more, ReadTensorIndex(path));
    tensors.merge(more);
  }
  return CheckTensors(tensors, spec);
}

}  // namespace

absl::StatusOr<ModelSpec> InspectModel(FileSource& source) {
  ModelFiles files(source);
  EMBANK_ASSIGN_OR_RETURN(const Pipeline pipeline, ReadPipeline(files));
  EMBANK_ASSIGN_OR_RETURN(Config config,
                          files.Read("config", pipeline.transformer_folder / "config.json"));
  EMBANK_ASSIGN_OR_RETURN(const Architecture* architecture,
                          FindArchitecture(config.Get<std::string>("model_type", "")));

  ModelSpec spec{.transformer = architecture->read(config)};
  const TransformerSpec& transformer = spec.transformer;
  if (config.Get("auto_map", nlohmann::json::object()).contains("AutoModel")) {
    config.Reject("auto_map", "names code of the model's own, which embank does not run",
                  absl::StatusCode::kUnimplemented);
  }
  auto tokenizer_class =
      config.Get("tokenizer_class", std::string(architecture->default_tokenizer));
  EMBANK_RETURN_IF_ERROR(config.status());
  if (transformer.width % transformer.heads != 0) {
    return Invalid("config.json: a width of ", transformer.width, " can't be split into ",
                   transformer.heads, " heads.");
  }
  spec.description = {
      .architecture = std::string(architecture->name),
      .layers = transformer.layers,
      .width = transformer.width,
      .max_positions = transformer.positions - transformer.positions_follow_id.value_or(-1) - 1};

  // The weights come last: every reason to refuse a model is found before the long download.
  EMBANK_RETURN_IF_ERROR(ReadTokenizer(files, pipeline, std::move(tokenizer_class), spec));
  EMBANK_RETURN_IF_ERROR(ReadSentenceDefaults(files, pipeline, spec));
  EMBANK_RETURN_IF_ERROR(ReadWeights(files, pipeline.transformer_folder, spec));
  EMBANK_ASSIGN_OR_RETURN(spec.description.fingerprint, Fingerprint(files.used()));
  return spec;
}

absl::StatusOr<ModelSpec> InspectFolder(const fs::path& folder) {
  if (!IsDirectory(folder))
    return absl::NotFoundError(absl::StrCat("there is no folder ", folder.string(), "."));
  FolderSource source(folder);
  return InspectModel(source);
}

}  // namespace embank
