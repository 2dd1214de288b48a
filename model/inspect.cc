#include "model/inspect.h"

#include "base/status.h"
#include "model/architectures.h"
#include "model/config.h"
#include "model/fingerprint.h"
#include "model/pipeline.h"
#include "model/tokenizer_files.h"
#include "model/weight_files.h"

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

absl::Status CheckHeads(const TransformerSpec& spec) {
  if (spec.head_width == spec.width / spec.heads && spec.width % spec.heads != 0) {
    return Invalid("config.json: a width of ", spec.width, " can't be split into ", spec.heads,
                   " heads.");
  }
  if (spec.heads % spec.key_value_heads != 0) {
    return Invalid("config.json: ", spec.heads, " heads can't share ", spec.key_value_heads,
                   " keys.");
  }
  return absl::OkStatus();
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
  const auto classes = config.Get<std::vector<std::string>>("architectures", {});
  EMBANK_RETURN_IF_ERROR(config.status());
  EMBANK_RETURN_IF_ERROR(CheckHeads(transformer));
  spec.description = {
      .architecture = std::string(architecture->name),
      .layers = static_cast<int>(transformer.layers.size()),
      .width = transformer.width,
      .max_positions = transformer.positions - transformer.positions_follow_id.value_or(-1) - 1};
  // As sentence-transformers does.
  if (pipeline.is_plain_transformer && !classes.empty() &&
      classes.front().ends_with("ForCausalLM")) {
    spec.description.pools = {Pool::kLast};
  }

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
