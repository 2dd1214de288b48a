#include "model/misread.h"

#include <set>
#include <vector>

#include "base/json.h"
#include "base/status.h"
#include "model/fingerprint.h"
#include "model/inspect.h"

namespace embank {
namespace {

// The files that the first release counted, in a folder that it accepted. Throws on one that it did
// not accept.
std::vector<ModelFile> ListFirstFiles(const fs::path& root, const std::string& vocabulary) {
  std::vector<ModelFile> files;
  const auto add = [&files](const std::string& role, const fs::path& path) {
    if (IsFile(path)) files.push_back({role, path});
    return IsFile(path);
  };
  fs::path folder = root;
  if (add("modules", root / "modules.json")) {
    add("prompts", root / "config_sentence_transformers.json");
    const nlohmann::json modules = ReadJson(root / "modules.json").value_or(nullptr);
    folder /= modules.at(0).value("path", "");
    for (size_t i = 1, counted = 0; i < modules.size(); ++i) {
      const std::string type = modules[i].value("type", "");
      if (type.ends_with("Dropout")) continue;
      const std::string role = absl::StrCat("module", ++counted);
      const fs::path own = root / modules[i].value("path", "");
      add(role + ".config", own / "config.json");
      if (type.ends_with("Dense") && !add(role + ".weights", own / "model.safetensors"))
        add(role + ".weights", own / "pytorch_model.bin");
    }
    for (const std::string family :
         {"bert", "roberta", "distilbert", "camembert", "albert", "xlm-roberta", "xlnet"}) {
      if (add("sentence_config", folder / ("sentence_" + family + "_config.json"))) break;
    }
  }
  add("config", folder / "config.json");
  add("tokenizer_config", folder / "tokenizer_config.json");
  if (!add("tokenizer", folder / "tokenizer.json")) {
    add("vocabulary", folder / vocabulary);
    if (vocabulary == "vocab.json") add("merges", folder / "merges.txt");
    add("added_tokens", folder / "added_tokens.json");
    add("special_tokens", folder / "special_tokens_map.json");
  }
  for (const std::string name : {"model.safetensors", "pytorch_model.bin"}) {
    if (add("weights0", folder / name)) break;
    if (!add("weights_index", folder / (name + ".index.json"))) continue;
    const nlohmann::json index = ReadJson(files.back().path).value_or(nullptr);
    std::set<std::string> shards;
    for (const nlohmann::json& shard : index.at("weight_map")) shards.insert(shard);
    for (int number = 0; const std::string& shard : shards)
      add(absl::StrCat("weights", number++), folder / shard);
    break;
  }
  return files;
}

bool HasFirstFingerprint(const fs::path& folder, const std::string& fingerprint) {
  try {
    for (const char* vocabulary : {"vocab.txt", "vocab.json", "spm.model"}) {
      if (Fingerprint(ListFirstFiles(folder, vocabulary)).value_or("") == fingerprint) return true;
    }
  } catch (const nlohmann::json::exception&) {
    return false;
  }
  return false;
}

}  // namespace

bool WasMisread(const fs::path& folder, const std::string& fingerprint) {
  const absl::StatusOr<ModelSpec> now = InspectFolder(folder);
  const absl::Status& status = now.status();
  const bool differs = now.ok() ? now->description.fingerprint != fingerprint
                                : absl::IsUnimplemented(status) ||
                                      absl::IsInvalidArgument(status) || absl::IsNotFound(status);
  return differs && HasFirstFingerprint(folder, fingerprint);
}

}  // namespace embank
