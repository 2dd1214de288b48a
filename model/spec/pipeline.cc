#include "model/spec/pipeline.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "base/status.h"
#include "base/text.h"
#include "model/spec/refusal.h"
#include "model/weights/weight_files.h"

namespace embank {
namespace {

// Python paths move between versions of a library; the class's own name stays.
std::string ClassName(const std::string& python_path, std::string_view package) {
  return python_path.starts_with(package) ? python_path.substr(python_path.rfind('.') + 1) : "";
}

void CheckModalities(Config& config) {
  const auto modalities = config.Get<std::map<std::string, nlohmann::json>>("modality_config", {});
  if (modalities.contains("message"))
    config.Refuse("modality_config", "puts each text through the tokenizer's chat template");
  if (!modalities.contains("text")) return;
  Config text("", modalities.at("text"));
  if (text.Get("method", nlohmann::json()) != "forward" ||
      text.Get("method_output_name", nlohmann::json()) != "last_hidden_state")
    config.Refuse("modality_config", "asks for another output than the last layer");
}

absl::Status ReadTransformerSettings(ModelFiles files, Pipeline& pipeline) {
  for (const char* family :
       {"bert", "roberta", "distilbert", "camembert", "albert", "xlm-roberta", "xlnet"}) {
    EMBANK_ASSIGN_OR_RETURN(
        Config config,
        files.ReadIfPresent("sentence_config", absl::StrCat("sentence_", family, "_config.json")));
    if (config.json().empty()) continue;
    config.Apply({&TransformerKeys()});
    for (const char* key : {"model_args", "model_kwargs", "config_args", "config_kwargs",
                            "tokenizer_args", "processor_kwargs"})
      config.Part(key, LoadingKeys());
    CheckModalities(config);
    pipeline.max_tokens = config.Size("max_seq_length", 0);
    pipeline.max_query_tokens = config.Size("query_length", 0);
    pipeline.max_document_tokens = config.Size("document_length", 0);
    pipeline.lowercase = config.Get("do_lower_case", false);
    return config.status();
  }
  return absl::OkStatus();
}

void ReadPooling(Config& config, ModelSpec& spec) {
  struct Mode {
    std::string_view name;
    std::string_view flag;  // Older versions write one flag a mode, and concatenate in this order.
    Pool pool;
  };
  constexpr std::array kModes = {
      Mode{"cls", "pooling_mode_cls_token", Pool::kCls},
      Mode{"max", "pooling_mode_max_tokens", Pool::kMax},
      Mode{"mean", "pooling_mode_mean_tokens", Pool::kMean},
      Mode{"mean_sqrt_len_tokens", "pooling_mode_mean_sqrt_len_tokens", Pool::kMeanSqrtLength},
      Mode{"weightedmean", "pooling_mode_weightedmean_tokens", Pool::kWeightedMean},
      Mode{"lasttoken", "pooling_mode_lasttoken", Pool::kLast}};

  config.Apply({&PoolingKeys()});
  std::vector<Pool> pools;
  if (const auto named = config.Find<nlohmann::json>("pooling_mode")) {
    for (const nlohmann::json& name : *named) {  // A lone string iterates as itself.
      const auto* mode =
          std::ranges::find_if(kModes, [&](const Mode& m) { return name == m.name; });
      if (mode == kModes.end()) {
        config.Reject("pooling_mode", absl::StrCat("has the unknown mode ", name.dump()));
      } else {
        pools.push_back(mode->pool);
      }
    }
  } else {
    for (const Mode& mode : kModes) {
      if (config.Get(mode.flag, false)) pools.push_back(mode.pool);
    }
  }
  if (!pools.empty()) spec.description.pools = pools;
  spec.pool_prompt = config.Flag("include_prompt", true);
}

HeadStep ReadDense(Config& config, int input_width) {
  using enum Activation;
  const std::map<std::string, Activation> known = {{"Identity", kIdentity}, {"GELU", kGelu},
                                                   {"ReLU", kRelu},         {"SiLU", kSilu},
                                                   {"Tanh", kTanh},         {"Sigmoid", kSigmoid}};
  config.Apply({&DenseKeys()});
  HeadStep step{.input_width = config.Size("in_features"),
                .output_width = config.Size("out_features"),
                .bias = config.Flag("bias", true)};
  const auto activation = config.Get<std::string>("activation_function", "torch.nn.Tanh");
  if (const auto found = known.find(ClassName(activation, "torch.")); found != known.end()) {
    step.activation = found->second;
  } else {
    config.Refuse("activation_function",
                  absl::StrCat("is ", Quote(activation), ", which embank lacks"));
  }
  if (step.input_width != input_width) {
    config.Reject("in_features", absl::StrCat("should be ", input_width, ", the width before it"));
  }
  return step;
}

absl::Status ReadPrompts(ModelFiles& files, ModelDescription& description) {
  EMBANK_ASSIGN_OR_RETURN(Config config,
                          files.ReadIfPresent("prompts", "config_sentence_transformers.json"));
  config.Apply({&PipelineKeys()});
  for (const auto& [name, prompt] :
       config.Get<std::map<std::string, nlohmann::json>>("prompts", {})) {
    description.named_prompts[name] = prompt.is_string() ? prompt.get<std::string>() : "";
  }
  if (const auto name = config.Find<std::string>("default_prompt_name")) {
    if (description.named_prompts.contains(*name)) {
      description.prompt = description.named_prompts[*name];
    } else if (!FromName<RetrievalTask>(*name)) {  // Every model has those two, if only empty.
      config.Reject("default_prompt_name", "names no prompt");
    }
  }
  description.dimensions = config.Size("truncate_dim", 0);
  return config.status();
}

}  // namespace

absl::StatusOr<Pipeline> ReadPipeline(ModelFiles& files) {
  Pipeline pipeline;
  if (!files.Has("modules.json")) return pipeline;
  pipeline.is_plain_transformer = false;
  EMBANK_ASSIGN_OR_RETURN(const Config list, files.Read("modules", "modules.json"));
  if (!list.json().is_array() || list.json().empty())
    return Invalid("modules.json is not a list of modules.");

  std::set<std::string> names;
  for (size_t index = 0; index < list.json().size(); ++index) {
    Config module("modules.json", list.json()[index]);
    module.Apply({&ModuleListKeys()});
    if (const auto name = module.Find<std::string>("name"); name && !names.insert(*name).second)
      module.Reject("name", absl::StrCat("is ", Quote(*name), " for two modules"));
    const auto type = module.Get<std::string>("type", "");
    const fs::path folder = module.Get<std::string>("path", "");
    EMBANK_RETURN_IF_ERROR(module.status());
    const std::string kind = ClassName(type, "sentence_transformers.");
    const bool supported = index == 0 ? kind == "Transformer"
                           : index == 1
                               ? kind == "Pooling"
                               : kind == "Dense" || kind == "Normalize" || kind == "Dropout";
    if (!supported) {
      const absl::Status refusal = Unsupported(
          "module ", index, " of modules.json is ", Quote(type),
          ". embank runs a Transformer, then Pooling, then any Dense and Normalize modules.");
      return kind.empty() ? NeedsOwnCode(refusal) : refusal;
    }
    if (index == 0) {
      pipeline.transformer_folder = folder;
    } else if (kind != "Dropout") {
      pipeline.later_modules.push_back({.kind = kind, .folder = folder});
    }
  }
  EMBANK_RETURN_IF_ERROR(
      ReadTransformerSettings(files.Subfolder(pipeline.transformer_folder), pipeline));
  return pipeline;
}

absl::Status RefuseProcessors(ModelFiles& files) {
  for (const char* name :
       {"processor_config.json", "preprocessor_config.json", "video_preprocessor_config.json",
        "tokenizer_config.json", "config.json"}) {
    EMBANK_ASSIGN_OR_RETURN(Config config, files.Peek(name));
    if (config.Find<std::string>("processor_class"))
      config.Refuse("processor_class", "names a processor to use in place of the tokenizer");
    EMBANK_RETURN_IF_ERROR(config.status());
  }
  return absl::OkStatus();
}

absl::Status ReadSentenceDefaults(ModelFiles& files, const Pipeline& pipeline, ModelSpec& spec) {
  if (pipeline.is_plain_transformer) return absl::OkStatus();
  ModelDescription& description = spec.description;
  int width = description.width;
  for (int index = 1; const auto& [kind, folder] : pipeline.later_modules) {
    const std::string role = absl::StrCat("module", index++);
    ModelFiles own = files.Subfolder(folder);
    EMBANK_ASSIGN_OR_RETURN(Config config, kind == "Normalize"
                                               ? own.ReadIfPresent(role + ".config", "config.json")
                                               : own.Read(role + ".config", "config.json"));
    if (kind == "Pooling") {
      ReadPooling(config, spec);
      width *= static_cast<int>(description.pools.size());
    } else if (kind == "Dense") {
      HeadStep& step = spec.head.emplace_back(ReadDense(config, width));
      EMBANK_RETURN_IF_ERROR(config.status());
      EMBANK_RETURN_IF_ERROR(ReadDenseWeights(own, role + ".weights", step));
      description.head_width = width = step.output_width;
    } else {
      if (config.json().contains("module_input_name") &&
          !config.Find<std::string>("module_input_name"))
        config.Refuse("module_input_name", "is null, which turns the module off");
      config.Apply({&NormalizeKeys()});
      spec.head.push_back({.kind = HeadStep::Kind::kNormalize});
    }
    EMBANK_RETURN_IF_ERROR(config.status());
  }
  // A last Normalize is the default of the `normalize` option, which a view can turn off.
  while (!spec.head.empty() && spec.head.back().kind == HeadStep::Kind::kNormalize) {
    description.normalize = true;
    spec.head.pop_back();
  }
  return ReadPrompts(files, description);
}

}  // namespace embank
