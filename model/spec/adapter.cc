#include "model/spec/adapter.h"

#include <re2/re2.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <vector>

#include "absl/strings/strip.h"
#include "base/status.h"
#include "base/text.h"
#include "model/spec/refusal.h"
#include "model/weights/tensor_index.h"
#include "model/weights/tensors.h"

namespace embank {
namespace {

using nlohmann::json;

bool Matches(Config& config, std::string_view key, const std::string& pattern,
             const std::string& module) {
  const RE2 expression(pattern, RE2::Quiet);
  if (!expression.ok()) config.Refuse(key, "has a pattern that only Python can read");
  return RE2::FullMatch(module, expression);
}

// The key holds one pattern, or a list of the last parts of names.
bool Names(Config& config, std::string_view key, const std::string& module) {
  if (config.Get(key, json()).is_string())
    return Matches(config, key, config.Get<std::string>(key, ""), module);
  return std::ranges::any_of(config.Get<std::vector<std::string>>(key, {}), [&](const auto& end) {
    return module == end || module.ends_with("." + end);
  });
}

// As PEFT's check_target_module_exists.
bool IsTarget(Config& config, const std::string& module) {
  if (Names(config, "exclude_modules", module)) return false;
  for (const std::string& whole : config.Get<std::vector<std::string>>("modules_to_save", {})) {
    if (Matches(config, "modules_to_save", absl::StrCat(R"((^|.*\.))", whole, R"(($|\..*))"),
                module))
      return false;
  }
  if (!Names(config, "target_modules", module)) return false;
  const json targets = config.Get("target_modules", json());
  const json layers = config.Get("layers_to_transform", json());
  if (layers.empty() || targets.is_string() ||
      std::count(targets.begin(), targets.end(), module) > 0)
    return true;
  int layer = 0;
  return RE2::PartialMatch(module, R"(\.(\d+)\.)", &layer) &&
         std::count(layers.begin(), layers.end(), layer) > 0;
}

// The value that `patterns` has for the module, or else `usual`.
double ValueFor(Config& config, std::string_view patterns, const std::string& module,
                double usual) {
  std::set<double> values;
  for (const auto& [pattern, value] : config.Get<std::map<std::string, double>>(patterns, {})) {
    if (Matches(config, patterns, absl::StrCat(R"((.*\.)?()", pattern, ")"), module))
      values.insert(value);
  }
  if (values.size() > 1) config.Refuse(patterns, absl::StrCat("has several values for ", module));
  return values.empty() ? usual : *values.begin();
}

// The adapter's tensors, by the names that they would have in a bare encoder.
class AdapterTensors {
 public:
  AdapterTensors(const TensorIndex& index, const std::string& prefix) {
    for (const auto& [saved_name, tensor] : index) {
      std::string_view name = absl::StripPrefix(saved_name, "base_model.model.");
      if (absl::ConsumePrefix(&name, prefix)) prefix_ = prefix;
      saved_names_.emplace(name, saved_name);
    }
  }

  // What its settings put before a module's name.
  const std::string& prefix() const { return prefix_; }

  bool Has(const std::string& name) const { return saved_names_.contains(name); }

  // Returns the name in the file, or "" if there is no such tensor.
  std::string Take(const std::string& name) {
    const auto taken = saved_names_.extract(name);
    return taken ? taken.mapped() : "";
  }

  const std::multimap<std::string, std::string>& rest() const { return saved_names_; }

 private:
  std::string prefix_;
  std::multimap<std::string, std::string> saved_names_;
};

absl::StatusOr<LowRankUpdate> TakeUpdate(Config& config, const EncoderPart& part,
                                         AdapterTensors& tensors) {
  const std::string module = tensors.prefix() + part.name;
  const double rank = ValueFor(config, "rank_pattern", module, config.Size("r", 8));
  const double alpha = ValueFor(config, "alpha_pattern", module, config.Get("lora_alpha", 8.0));
  if (rank < 1 || rank > 1 << 16)
    return Invalid(kAdapterConfig, " has a rank that is out of range.");
  LowRankUpdate update{.rank = static_cast<int>(rank),
                       .scale = alpha / (config.Get("use_rslora", false) ? std::sqrt(rank) : rank),
                       .is_of_embeddings = part.kind == EncoderPart::Kind::kEmbeddings};
  const bool has_bias = config.Get("lora_bias", false);
  const bool is_dora = config.Get("use_dora", false);
  if (part.kind == EncoderPart::Kind::kOther || (has_bias && !part.has_bias) ||
      (is_dora && update.is_of_embeddings))
    return Unsupported("its adapter changes ", module, " in a way that embank does not.");

  absl::Status status;
  const auto take = [&](const char* suffix) {
    std::string name = tensors.Take(part.name + suffix);
    if (name.empty()) status.Update(Invalid("its adapter lacks the tensor ", module, suffix, "."));
    return name;
  };
  update.down = take(update.is_of_embeddings ? ".lora_embedding_A" : ".lora_A.weight");
  update.up = take(update.is_of_embeddings ? ".lora_embedding_B" : ".lora_B.weight");
  if (has_bias) update.up_bias = take(".lora_B.bias");
  if (is_dora) update.magnitude = take(".lora_magnitude_vector");
  EMBANK_RETURN_IF_ERROR(status);
  return update;
}

}  // namespace

absl::StatusOr<Config> ReadAdapterConfig(ModelFiles& files, bool is_in_pipeline) {
  EMBANK_ASSIGN_OR_RETURN(Config config, files.Read("adapter_config", kAdapterConfig));
  config.Apply({&AdapterKeys()});
  // The other ways to start an adapter also change the base's weights, when it is loaded.
  const json start = config.Get("init_lora_weights", json(true));
  if (!start.is_boolean() && start != "gaussian" && start != "eva" && start != "orthogonal")
    config.Refuse("init_lora_weights", "changes the weights of the base too");
  if (is_in_pipeline && config.Get("use_dora", false)) {
    config.Refuse("use_dora", "has trained lengths that PEFT loads and sentence-transformers drops",
                  /*needs_own_code=*/true);
  }
  EMBANK_RETURN_IF_ERROR(config.status());
  return config;
}

absl::Status ReadAdapter(ModelFiles& files, Config& config, const std::string& prefix,
                         ModelSpec& spec) {
  if (spec.transformer.names.are_renamed) {
    return NeedsOwnCode(
        Unsupported("embank applies no adapter to this architecture, unless PEFT's "
                    "merge_and_unload has merged it."));
  }
  AdapterSpec& adapter = spec.adapter.emplace();
  const bool is_pickled = !files.Has("adapter_model.safetensors") && files.Has("adapter_model.bin");
  EMBANK_ASSIGN_OR_RETURN(
      adapter.weights,
      files.Use("adapter_weights", is_pickled ? "adapter_model.bin" : "adapter_model.safetensors"));
  EMBANK_ASSIGN_OR_RETURN(const TensorIndex index, ReadTensorIndex(adapter.weights));
  AdapterTensors tensors(index, prefix);
  // T5 has its embeddings under two names, and which of them an adapter changes depends on its
  // head.
  if (const TensorNames& names = spec.transformer.names; !names.tied_embeddings.empty()) {
    for (const std::string& name : {names.word_embeddings, names.tied_embeddings}) {
      if (IsTarget(config, name) || tensors.Has(name + ".weight"))
        return Unsupported("its adapter changes ", name, " in a way that embank does not.");
    }
  }

  for (const EncoderPart& part : ListParts(spec.transformer)) {
    const std::string module = spec.transformer.names.prefix + part.name;
    // Many task heads leave the pooler out, and their adapters then have nothing for it.
    const bool is_target =
        IsTarget(config, tensors.prefix() + part.name) &&
        (part.name != spec.transformer.names.pooler || tensors.Has(part.name + ".lora_A.weight"));
    EMBANK_RETURN_IF_ERROR(config.status());
    if (is_target) {
      EMBANK_ASSIGN_OR_RETURN(adapter.updates[module], TakeUpdate(config, part, tensors));
    }
    for (const char* suffix : {".weight", ".bias"}) {
      const std::string whole = tensors.Take(part.name + (is_target ? ".base_layer" : "") + suffix);
      if (!whole.empty()) adapter.replacements[module + suffix] = whole;
      if (!part.has_bias) break;
    }
  }
  EMBANK_RETURN_IF_ERROR(config.status());
  for (const auto& [name, saved_name] : tensors.rest()) {
    if (IsWithinEncoder(name, spec.transformer)) {
      return NeedsOwnCode(Unsupported("its adapter has the tensor ", Quote(saved_name),
                                      ", for which ", kAdapterConfig, " has no use."));
    }
    spec.unused_heads.insert(name.substr(0, name.find('.')));
  }
  return absl::OkStatus();
}

}  // namespace embank
