#include "model/inspect.h"

#include <algorithm>
#include <system_error>
#include <utility>

#include "base/status.h"
#include "base/text.h"
#include "base/view.h"
#include "model/fingerprint.h"
#include "model/spec/adapter.h"
#include "model/spec/architectures.h"
#include "model/spec/component.h"
#include "model/spec/config.h"
#include "model/spec/pipeline.h"
#include "model/spec/refusal.h"
#include "model/tokenizer/tokenizer_files.h"
#include "model/weights/weight_files.h"

namespace embank {
namespace {

// For the models that revision 1 misread. The others keep it, and so their entries.
constexpr int kWholeReadingRevision = 2;

// Where a transformer's parts are. An adapter or a pipeline's component has them apart.
struct Places {
  ModelFiles config;
  ModelFiles weights;
  ModelFiles tokenizer;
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

void SetLimits(const Pipeline& pipeline, std::optional<double> tokenizer_limit, ModelSpec& spec) {
  const TransformerSpec& transformer = spec.transformer;
  ModelDescription& model = spec.description;
  model.max_positions = transformer.positions - transformer.positions_follow_id.value_or(-1) - 1;
  model.max_tokens = static_cast<int>(
      std::min<double>(tokenizer_limit.value_or(model.max_positions), model.max_positions));
  // Without a table of positions, a model runs as far as its pipeline says.
  if (transformer.names.position_embeddings.empty()) {
    model.max_positions = std::max({model.max_positions, pipeline.max_tokens,
                                    pipeline.max_query_tokens, pipeline.max_document_tokens});
  }
  if (transformer.runs_past_positions)
    model.max_positions = std::max(model.max_positions, kMaxWindowedTokens);
  model.max_sentence_tokens = std::min(
      pipeline.max_tokens > 0 ? pipeline.max_tokens : model.max_tokens, model.max_positions);
  model.max_query_tokens = std::min(pipeline.max_query_tokens, model.max_positions);
  model.max_document_tokens = std::min(pipeline.max_document_tokens, model.max_positions);
}

// All but the transformer's weights.
absl::StatusOr<ModelSpec> ReadSettings(ModelFiles& root, const Pipeline& pipeline,
                                       const std::optional<Component>& component, Places& places) {
  EMBANK_ASSIGN_OR_RETURN(Config config, places.config.Read("config", "config.json"));
  EMBANK_ASSIGN_OR_RETURN(const Architecture* architecture, ApplyArchitecture(config));
  ModelSpec spec{.transformer = architecture->read(config)};
  const TransformerSpec& transformer = spec.transformer;
  TokenizerContext context{.choice = architecture->tokenizer,
                           .config_class = config.Find<std::string>("tokenizer_class"),
                           .lowercase_first = pipeline.lowercase,
                           .has_type_embeddings = !transformer.names.type_embeddings.empty(),
                           .has_first_revision = WasInFirstRelease(architecture->name)};
  const auto classes = config.Get<std::vector<std::string>>("architectures", {});
  EMBANK_RETURN_IF_ERROR(config.status());
  EMBANK_RETURN_IF_ERROR(CheckHeads(transformer));
  if (component) {
    EMBANK_RETURN_IF_ERROR(
        FollowModelClass(*component, architecture->name, root, spec.transformer));
    context.given_class = component->tokenizer_class;
  }
  spec.description = {.architecture = std::string(architecture->name),
                      .revision = architecture->revision,
                      .layers = static_cast<int>(transformer.layers.size()),
                      .width = transformer.width,
                      .is_causal = transformer.causal};
  // As sentence-transformers does.
  if (pipeline.is_plain_transformer && !classes.empty() &&
      classes.front().ends_with("ForCausalLM") && config.Get("is_causal", true)) {
    spec.description.pools = {Pool::kLast};
  }
  if (!pipeline.is_plain_transformer) spec.transformer.names.projection.clear();
  if (pipeline.is_plain_transformer && transformer.pooled_id) {
    spec.description.pools = {Pool::kPooler};
    if (!transformer.names.projection.empty())
      spec.description.head_width = transformer.projection_width;
  }

  if (!pipeline.is_plain_transformer) EMBANK_RETURN_IF_ERROR(RefuseProcessors(places.tokenizer));
  EMBANK_ASSIGN_OR_RETURN(FoundTokenizer tokenizer, ReadTokenizer(places.tokenizer, context));
  spec.tokenizer = std::move(tokenizer.spec);
  if (component && component->pads_right && std::exchange(spec.tokenizer.pads_left, false))
    root.Note("padding_side", "right");
  spec.description.padding = spec.tokenizer.padding;
  spec.tokenizer.spaces_words = architecture->name.starts_with("gemma");
  spec.description.unknown_id = spec.tokenizer.unknown_id;
  SetLimits(pipeline, tokenizer.max_tokens, spec);
  EMBANK_RETURN_IF_ERROR(ReadSentenceDefaults(root, pipeline, spec));
  // Revision 1 took the token after a prompt for special only if the tokenizer had added it.
  const bool counts_prompt_as_before = spec.pool_prompt || tokenizer.closes_with_special_token;
  if (context.has_first_revision &&
      (!tokenizer.is_as_in_first_revision || !counts_prompt_as_before))
    spec.description.revision = std::max(spec.description.revision, kWholeReadingRevision);
  return spec;
}

// Calls `read` with the files of the model that an adapter names as its base.
absl::Status ReadBase(Config& adapter, bool is_local, const DownloadObserver* downloads,
                      RepositoryReader read) {
  const auto name = adapter.Get<std::string>("base_model_name_or_path", "");
  const HubName hub_name{.repository = name,
                         .revision = adapter.Get<std::string>("revision", "main")};
  const std::string context = absl::StrCat("as an adapter of ", Quote(name));
  if (is_local && name.starts_with('/')) {
    if (!IsDirectory(name)) return absl::NotFoundError(context + ": that is not a folder.");
    FolderSource folder(name);
    return Within(context, read(folder));
  }
  // A relative path would depend on where the daemon was started.
  if (!hub_name.IsValid()) {
    adapter.Reject("base_model_name_or_path",
                   absl::StrCat("is ", Quote(name), ". Make it a name on the Hub",
                                is_local ? ", or an absolute path" : ""));
  }
  EMBANK_RETURN_IF_ERROR(adapter.status());
  absl::Status status = ReadFromHubCache(hub_name, read).status();
  if (absl::IsNotFound(status) && downloads != nullptr)
    status = ReadFromHub(hub_name, *downloads, read).status();
  return Within(context, status);
}

absl::StatusOr<ModelSpec> Inspect(FileSource& source, const std::string& subfolder,
                                  const DownloadObserver* downloads) {
  std::vector<ModelFile> used;
  ModelFiles whole(source, used);
  EMBANK_ASSIGN_OR_RETURN(const std::optional<Component> component,
                          FindComponent(whole, subfolder));
  ModelFiles root = whole.Subfolder(subfolder);
  Pipeline pipeline;
  if (!component) {
    EMBANK_ASSIGN_OR_RETURN(pipeline, ReadPipeline(root));
  }
  ModelFiles own = root.Subfolder(pipeline.transformer_folder);
  std::optional<Config> adapter;
  if (own.Has(kAdapterConfig)) {
    EMBANK_ASSIGN_OR_RETURN(adapter, ReadAdapterConfig(own, !pipeline.is_plain_transformer));
  }

  ModelSpec spec;
  // A base may be read twice: from the cache, and then from the Hub.
  const auto read = [&, used_before = used](Places places) -> absl::Status {
    used = used_before;
    if (component) places.tokenizer = whole.Subfolder(component->tokenizer_folder);
    // The weights come last, so that most refusals come before the long download.
    EMBANK_ASSIGN_OR_RETURN(spec, ReadSettings(root, pipeline, component, places));
    const std::string prefix = spec.transformer.names.prefix;
    EMBANK_RETURN_IF_ERROR(ReadWeights(places.weights, spec));
    if (adapter) EMBANK_RETURN_IF_ERROR(ReadAdapter(own, *adapter, prefix, spec));
    EMBANK_ASSIGN_OR_RETURN(spec.description.fingerprint, Fingerprint(used));
    return absl::OkStatus();
  };
  const bool is_beside_weights = adapter && own.Has("config.json") && HasWeights(own);
  if (is_beside_weights && !source.IsFolder()) {
    return Unsupported(
        "it has both an adapter and weights, and on the Hub transformers passes over the weights.");
  }
  if (!adapter || (is_beside_weights && pipeline.is_plain_transformer)) {
    EMBANK_RETURN_IF_ERROR(read({own, own, own}));
    return spec;
  }
  // sentence-transformers takes the base's config.json even where the weights are beside the
  // adapter.
  EMBANK_RETURN_IF_ERROR(ReadBase(*adapter, source.IsFolder(), downloads, [&](FileSource& found) {
    const ModelFiles base = root.From(found);
    return read({.config = base,
                 .weights = is_beside_weights ? own : base,
                 .tokenizer = HasTokenizer(own) ? own : base});
  }));
  return spec;
}

bool IsInPipeline(const fs::path& folder) {
  FolderSource parent(folder.parent_path());
  std::vector<ModelFile> unused;
  ModelFiles files(parent, unused);
  const absl::StatusOr<std::optional<Component>> found = FindComponent(files, folder.filename());
  return !found.ok() || found->has_value();
}

}  // namespace

absl::StatusOr<ModelSpec> InspectModel(FileSource& source, const std::string& subfolder,
                                       const DownloadObserver* downloads) {
  absl::StatusOr<ModelSpec> spec = Inspect(source, subfolder, downloads);
  if (spec.ok()) return spec;
  const absl::Status& status = spec.status();
  std::vector<ModelFile> unused;
  ModelFiles files(source, unused, subfolder);
  const std::string name = subfolder.empty() ? source.Name() : source.Name() + "/" + subfolder;
  // Some pipelines have a config.json too, which describes no model.
  if ((absl::IsNotFound(status) || absl::IsUnimplemented(status)) && files.Has(kModelIndex))
    return AskForComponent(files, name);
  return WithWayOut(status, name, files.Has("modules.json"));
}

absl::StatusOr<ModelSpec> InspectFolder(const fs::path& folder, const DownloadObserver* downloads) {
  if (!IsDirectory(folder))
    return absl::NotFoundError(absl::StrCat("there is no folder ", folder.string(), "."));
  // A pipeline's folder may be a link to weights elsewhere, and a link may lead into a pipeline.
  std::error_code error;
  for (const fs::path& path : {AbsolutePath(folder), fs::canonical(folder, error)}) {
    if (!IsInPipeline(path)) continue;
    FolderSource pipeline(path.parent_path());
    return InspectModel(pipeline, path.filename(), downloads);
  }
  FolderSource source(folder);
  return InspectModel(source, "", downloads);
}

}  // namespace embank
