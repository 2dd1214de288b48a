#include "model/pipeline.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/status.h"
#include "base/text.h"
#include "model/weight_files.h"

namespace embank {
namespace {

// Python paths move between versions of a library; the class's own name stays.
std::string ClassName(const std::string& python_path, std::string_view package) {
  return python_path.starts_with(package) ? python_path.substr(python_path.rfind('.') + 1) : "";
}

absl::Status ReadTransformerSettings(ModelFiles& files, Pipeline& pipeline) {
  for (const char* family :
       {"bert", "roberta", "distilbert", "camembert", "albert", "xlm-roberta", "xlnet"}) {
    const fs::path name =
        pipeline.transformer_folder / absl::StrCat("sentence_", family, "_config.json");
    if (!files.Has(name)) continue;
    EMBANK_ASSIGN_OR_RETURN(Config config, files.Read("sentence_config", name));
    if (config.Find<double>("max_seq_length")) pipeline.max_tokens = config.Size("max_seq_length");
    pipeline.lowercase = config.Get("do_lower_case", false);
    config.RequireDefault("transformer_task", "feature-extraction");
    config.RequireDefault("module_output_name", "token_embeddings");
    config.RequireDefault("processing_kwargs", nlohmann::json::object());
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
  spec.pool_prompt = config.Get("include_prompt", true);
}

HeadStep ReadDense(Config& config, int input_width) {
  using enum Activation;
  const std::map<std::string, Activation> known = {{"Identity", kIdentity}, {"GELU", kGelu},
                                                   {"ReLU", kRelu},         {"SiLU", kSilu},
                                                   {"Tanh", kTanh},         {"Sigmoid", kSigmoid}};
  HeadStep step{.input_width = config.Size("in_features"),
                .output_width = config.Size("out_features"),
                .bias = config.Get("bias", true)};
  const auto activation = config.Get<std::string>("activation_function", "torch.nn.Tanh");
  if (const auto found = known.find(ClassName(activation, "torch.")); found != known.end()) {
    step.activation = found->second;
  } else {
    config.Reject("activation_function",
                  absl::StrCat("is ", Quote(activation), ", which embank lacks"),
                  absl::StatusCode::kUnimplemented);
  }
  if (step.input_width != input_width) {
    config.Reject("in_features", absl::StrCat("should be ", input_width, ", the width before it"));
  }
  config.RequireDefault("use_residual", false);
  return step;
}

absl::Status ReadPrompts(ModelFiles& files, ModelDescription& description) {
  EMBANK_ASSIGN_OR_RETURN(Config config,
                          files.ReadIfPresent("prompts", "config_sentence_transformers.json"));
  for (const auto& [name, prompt] :
       config.Get<std::map<std::string, nlohmann::json>>("prompts", {})) {
    description.named_prompts[name] = prompt.is_string() ? prompt.get<std::string>() : "";
  }
  if (const auto name = config.Find<std::string>("default_prompt_name")) {
    if (!description.named_prompts.contains(*name))
      config.Reject("default_prompt_name", "names no prompt");
    description.prompt = description.named_prompts[*name];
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

  for (size_t index = 0; index < list.json().size(); ++index) {
    Config module("modules.json", list.json()[index]);
    const auto type = module.Get<std::string>("type", "");
    const fs::path folder = module.Get<std::string>("path", "");
    EMBANK_RETURN_IF_ERROR(module.status());
    const std::string kind = ClassName(type, "sentence_transformers.");
    const bool supported = index == 0 ? kind == "Transformer"
                           : index == 1
                               ? kind == "Pooling"
                               : kind == "Dense" || kind == "Normalize" || kind == "Dropout";
    if (!supported) {
      return Unsupported(
          "module ", index, " of modules.json is ", Quote(type),
          ". embank runs a Transformer, then Pooling, then any Dense and Normalize modules.");
    }
    if (index == 0) {
      pipeline.transformer_folder = folder;
    } else if (kind != "Dropout") {
      pipeline.later_modules.push_back({.kind = kind, .folder = folder});
    }
  }
  EMBANK_RETURN_IF_ERROR(ReadTransformerSettings(files, pipeline));
  return pipeline;
}

absl::Status ReadSentenceDefaults(ModelFiles& files, const Pipeline& pipeline, ModelSpec& spec) {
  if (pipeline.is_plain_transformer) return absl::OkStatus();
  ModelDescription& description = spec.description;
  int width = description.width;
  for (int index = 1; const auto& [kind, folder] : pipeline.later_modules) {
    const std::string role = absl::StrCat("module", index++);
    const fs::path name = folder / "config.json";
    EMBANK_ASSIGN_OR_RETURN(Config config, kind == "Normalize"
                                               ? files.ReadIfPresent(role + ".config", name)
                                               : files.Read(role + ".config", name));
    config.RequireDefault("module_input_name", "sentence_embedding");
    config.RequireDefault("module_output_name", "sentence_embedding");
    if (kind == "Pooling") {
      ReadPooling(config, spec);
      width *= static_cast<int>(description.pools.size());
    } else if (kind == "Dense") {
      HeadStep& step = spec.head.emplace_back(ReadDense(config, width));
      EMBANK_ASSIGN_OR_RETURN(step.weights,
                              files.Use(role + ".weights", WeightsFile(files, folder)));
      description.head_width = width = step.output_width;
    } else {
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
