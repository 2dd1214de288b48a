#include "model/hub/snapshot.h"

#include <system_error>
#include <utility>

#include "base/json.h"
#include "base/status.h"
#include "base/text.h"

namespace embank {
namespace {

// What a JSON file has at `pointer`, or null.
nlohmann::json Peek(const fs::path& file, const char* pointer) {
  const absl::StatusOr<nlohmann::json> json = ReadJson(file);
  const nlohmann::json::json_pointer at(pointer);
  return json.ok() && json->contains(at) ? json->at(at) : nlohmann::json();
}

// Whether the rest of a snapshot shows that the model can do without `name`, of which the cache
// knows nothing. These are the files that a library, or an earlier embank, may load a model without
// asking for, so that a whole snapshot has no mark for them. Any other file must be accounted for.
bool CanDoWithout(const fs::path& snapshot, const fs::path& name) {
  const fs::path folder = (snapshot / name).parent_path();
  const std::string file = name.filename();
  const bool is_pipeline = IsFile(snapshot / "modules.json");

  // Other forms of the same weights. The loader fails if it finds no form.
  if (file == "model.safetensors" || file == "model.safetensors.index.json" ||
      file == "pytorch_model.bin") {
    return IsFile(folder / "pytorch_model.bin") ||
           IsFile(folder / "pytorch_model.bin.index.json") ||
           IsFile(folder / "model.safetensors.index.json");
  }
  // transformers skips these if tokenizer_config.json lists the tokens, and saves the same tokens
  // in tokenizer.json.
  if (file == "added_tokens.json" || file == "special_tokens_map.json") {
    return IsFile(folder / "tokenizer.json") ||
           !Peek(folder / "tokenizer_config.json", "/added_tokens_decoder").is_null();
  }
  // transformers asks for it only if peft is installed. An adapter alone has no config.json.
  if (file == "adapter_config.json") {
    return IsFile(folder / "config.json") && !IsFile(folder / "adapter_model.safetensors") &&
           !IsFile(folder / "adapter_model.bin");
  }
  // The loader asks for these only to refuse the rare model that has one.
  if (file.ends_with("processor_config.json") || file == "tokenizer.model" ||
      file == "tekken.json" || file == "tiktoken.model")
    return true;
  // A repository with a model at its top is no diffusers pipeline.
  if (file == "model_index.json") return IsFile(folder / "config.json");
  // sentence-transformers reads its own settings only after modules.json.
  if (file == "config_sentence_transformers.json" ||
      (file.starts_with("sentence_") && file.ends_with("_config.json"))) {
    return !is_pipeline;
  }
  // Most versions of sentence-transformers neither save nor ask for this module's settings.
  return file == "config.json" && name.parent_path().string().ends_with("_Normalize");
}

}  // namespace

CachedSnapshot::CachedSnapshot(HubCache cache, std::string commit)
    : cache_(std::move(cache)),
      commit_(std::move(commit)),
      folder_(cache_.Snapshot(commit_)),
      listing_(cache_.FindListing(commit_)) {}

bool CachedSnapshot::Has(const std::string& name) {
  if (IsFile(folder_ / name)) return true;
  if (listing_) return listing_->contains(name);
  // A link whose blob is gone.
  if (std::error_code error; fs::is_symlink(folder_ / name, error)) return true;
  if (!cache_.IsMarkedAbsent(commit_, name) && !CanDoWithout(folder_, name))
    lacking_.push_back(name);
  return false;
}

absl::StatusOr<fs::path> CachedSnapshot::Fetch(const std::string& name) {
  if (IsFile(folder_ / name)) return folder_ / name;
  lacking_.push_back(name);
  return CheckWhole();
}

absl::Status CachedSnapshot::CheckWhole() const {
  if (lacking_.empty()) return absl::OkStatus();
  return absl::NotFoundError(absl::StrCat(
      "its copy in the Hugging Face cache lacks ", Quote(lacking_.front()),
      listing_ ? "" : ", and nothing there says whether the model has that file",
      ". Load the model once with embank where the Hub can be reached, and use or copy all of ",
      folder_.parent_path().parent_path().string(), "."));
}

}  // namespace embank
