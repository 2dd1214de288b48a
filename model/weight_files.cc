#include "model/weight_files.h"

#include <array>
#include <map>
#include <set>
#include <vector>

#include "base/status.h"
#include "base/tensor_index.h"

namespace embank {
namespace {

constexpr std::array kWeightsNames = {"model.safetensors", "pytorch_model.bin"};

absl::StatusOr<std::set<std::string>> ListShards(ModelFiles& files, const fs::path& folder) {
  for (const std::string name : kWeightsNames) {
    if (files.Has(folder / name)) return std::set{name};
    const fs::path index_name = folder / (name + ".index.json");
    if (!files.Has(index_name)) continue;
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
  return absl::NotFoundError(
      "it has neither model.safetensors nor pytorch_model.bin. Load it with transformers' "
      "AutoModel and call save_pretrained to write one.");
}

struct Part {
  std::string name;
  bool has_bias;
};

std::vector<Part> ListParts(const TransformerSpec& spec) {
  const TensorNames& names = spec.names;
  std::vector<Part> parts;
  const auto add = [&parts](const std::string& at, const std::vector<std::string>& more,
                            bool bias) {
    for (const std::string& name : more) {
      if (!name.empty()) parts.push_back({at + name, bias});
    }
  };
  add("",
      {names.word_embeddings, names.position_embeddings, names.type_embeddings,
       names.task_embeddings, names.relative_embeddings},
      false);
  add("", {names.embedding_norm, names.relative_norm, names.convolution_norm, names.final_norm},
      spec.norm.bias);
  add("", {names.embedding_projection, names.convolution}, true);
  for (size_t layer = 0; layer < spec.layers.size(); ++layer) {
    const std::string at = absl::StrCat(names.layer, layer, ".");
    add(at, names.qkv, spec.attention_bias);
    add(at, {names.position_query, names.position_key, names.attention_output},
        spec.attention_bias);
    add(at, names.expansion, spec.feed_forward_bias);
    add(at, {names.contraction}, spec.feed_forward_bias);
    add(at, {names.query_norm, names.key_norm, names.feed_forward_norm}, spec.norm.bias);
    if (spec.HasAttentionNorm(layer)) add(at, {names.attention_norm}, spec.norm.bias);
  }
  return parts;
}

absl::Status CheckTensors(const TensorIndex& tensors, ModelSpec& spec) {
  TensorNames& names = spec.transformer.names;
  if (!tensors.contains(names.prefix + names.word_embeddings + ".weight")) names.prefix.clear();
  const auto require = [&](const Part& part) {
    const auto has = [&](const char* suffix, const char* old_suffix) {
      return tensors.contains(names.prefix + part.name + suffix) ||
             tensors.contains(names.prefix + part.name + old_suffix);
    };
    const char* missing = !has(".weight", ".gamma")                 ? ".weight"
                          : part.has_bias && !has(".bias", ".beta") ? ".bias"
                                                                    : nullptr;
    if (missing == nullptr) return absl::OkStatus();
    return Invalid("its weights lack the tensor ", names.prefix, part.name, missing, ".");
  };
  for (const Part& part : ListParts(spec.transformer)) EMBANK_RETURN_IF_ERROR(require(part));
  if (!require({names.pooler, true}).ok()) names.pooler.clear();
  spec.description.has_pooler = !names.pooler.empty();
  return absl::OkStatus();
}

}  // namespace

fs::path WeightsFile(ModelFiles& files, const fs::path& folder) {
  for (const char* name : kWeightsNames) {
    if (files.Has(folder / name)) return folder / name;
  }
  return folder / kWeightsNames.front();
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

}  // namespace embank
