#include "model/weights/weight_files.h"

#include <array>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "absl/strings/str_join.h"
#include "base/status.h"
#include "base/text.h"
#include "model/weights/tensor_index.h"
#include "model/weights/tensors.h"

namespace embank {
namespace {

constexpr std::array kWeightsNames = {"model.safetensors", "pytorch_model.bin"};

// The file of weights, or the index of their shards. `variant` is empty, or such as ".fp16".
std::optional<fs::path> FindWeights(ModelFiles& files, const std::string& variant) {
  for (const std::string name : kWeightsNames) {
    for (fs::path file : {name, name + ".index.json"}) {
      if (files.Has(file.replace_extension(variant + file.extension().string()))) return file;
    }
  }
  return std::nullopt;
}

absl::StatusOr<fs::path> ChooseWeights(ModelFiles& files) {
  if (const std::optional<fs::path> usual = FindWeights(files, "")) return *usual;
  std::vector<std::string> variants;
  for (const char* variant : {".fp16", ".bf16", ".fp32"}) {
    if (const std::optional<fs::path> file = FindWeights(files, variant)) variants.push_back(*file);
  }
  if (variants.size() == 1) return variants.front();
  if (!variants.empty()) {
    return Invalid("it has only variants of its weights, and several of them (",
                   absl::StrJoin(variants, ", "), "). Name a folder that has just one.");
  }
  return absl::NotFoundError(
      "it has neither model.safetensors nor pytorch_model.bin. Load it with transformers' "
      "AutoModel and call save_pretrained to write one.");
}

absl::StatusOr<std::set<std::string>> ListShards(ModelFiles& files) {
  EMBANK_ASSIGN_OR_RETURN(const fs::path name, ChooseWeights(files));
  if (name.extension() != ".json") return std::set{name.string()};
  EMBANK_ASSIGN_OR_RETURN(Config index, files.Read("weights_index", name));
  std::set<std::string> shards;
  for (const auto& [tensor, shard] :
       index.Get<std::map<std::string, std::string>>("weight_map", {}))
    shards.insert(shard);
  if (shards.empty()) index.Reject("weight_map", "names no file");
  EMBANK_RETURN_IF_ERROR(index.status());
  return shards;
}

}  // namespace

bool HasWeights(ModelFiles& files) { return FindWeights(files, "").has_value(); }

absl::Status ReadWeights(ModelFiles& files, ModelSpec& spec) {
  EMBANK_ASSIGN_OR_RETURN(const std::set<std::string> shards, ListShards(files));
  TensorIndex tensors;
  for (const std::string& shard : shards) {
    EMBANK_ASSIGN_OR_RETURN(const fs::path path,
                            files.Use(absl::StrCat("weights", spec.weights.size()), shard));
    spec.weights.push_back(path);
    EMBANK_ASSIGN_OR_RETURN(TensorIndex more, ReadTensorIndex(path));
    tensors.merge(more);
    if (!more.empty())
      return Invalid("two of its shards have the tensor ", Quote(more.begin()->first), ".");
  }
  return AccountForTensors(tensors, spec);
}

absl::Status ReadDenseWeights(ModelFiles& files, std::string role, HeadStep& step) {
  const bool is_pickled = !files.Has(kWeightsNames[0]) && files.Has(kWeightsNames[1]);
  EMBANK_ASSIGN_OR_RETURN(step.weights,
                          files.Use(std::move(role), kWeightsNames[is_pickled ? 1 : 0]));
  EMBANK_ASSIGN_OR_RETURN(const TensorIndex tensors, ReadTensorIndex(step.weights));
  for (const auto& [name, tensor] : tensors) {
    if (name != "linear.weight" && (name != "linear.bias" || !step.bias)) {
      return Invalid(step.weights.string(), " has the tensor ", Quote(name),
                     ", for which its config.json has no use.");
    }
  }
  return absl::OkStatus();
}

}  // namespace embank
