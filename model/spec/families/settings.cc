#include "model/spec/families/settings.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/text.h"

namespace embank::families {

Activation ReadActivation(Config& config, std::string_view key, std::string fallback) {
  using enum Activation;
  const std::map<std::string, Activation> known = {{"gelu", kGelu},
                                                   {"gelu_python", kGelu},
                                                   {"gelu_new", kGeluTanh},
                                                   {"gelu_fast", kGeluTanh},
                                                   {"gelu_pytorch_tanh", kGeluTanh},
                                                   {"quick_gelu", kQuickGelu},
                                                   {"relu", kRelu},
                                                   {"silu", kSilu},
                                                   {"swish", kSilu},
                                                   {"tanh", kTanh}};
  const auto name = config.Get(key, std::move(fallback));
  if (known.contains(name)) return known.at(name);
  config.Refuse(key, absl::StrCat("is ", Quote(name), ", an activation that embank lacks"));
  return kGelu;
}

std::vector<LayerSpec> ReadLayers(Config& config, std::string_view key, int fallback,
                                  const LayerSpec& each) {
  constexpr int kMost = 1 << 10;
  const int count = config.Size(key, fallback);
  if (count > kMost) config.Reject(key, "is out of range");
  return std::vector<LayerSpec>(std::min(count, kMost), each);
}

double ReadRotaryBase(Config& config, Config parameters, std::string_view key, double fallback) {
  const std::optional<double> modern = parameters.Find<double>("rope_theta");
  if (!modern && config.json().contains(key) && !config.Find<double>(key)) {
    config.Refuse(key, "is null, which each version of transformers takes in its own way",
                  /*needs_own_code=*/true);
  }
  const double base = modern.value_or(config.Get(key, fallback));
  config.Fail(parameters.status());
  if (base <= 0) config.Reject(key, "is out of range");
  return base;
}

RotarySpec ReadRotary(Config& config, Config parameters, std::string_view key, double fallback) {
  const auto positive = [&parameters](std::string_view name) {
    const double value = parameters.Get(name, 0.0);
    if (value <= 0) parameters.Reject(name, "is missing, or out of range");
    return value;
  };
  RotarySpec rotary;
  const auto type = parameters.Get("rope_type", parameters.Get<std::string>("type", "default"));
  if (type == "linear" || type == "llama3") {
    rotary.factor = positive("factor");
    config.Require("partial_rotary_factor", 1.0);
    parameters.Require("partial_rotary_factor", 1.0);
  } else if (type != "default" && type != "mrope") {  // Whose three positions are one, in a text.
    parameters.Refuse("rope_type", absl::StrCat("is ", Quote(type),
                                                ", a scaling of positions that embank lacks"));
  }
  if (type == "llama3") {
    const double trained = positive("original_max_position_embeddings");
    config.Require("original_max_position_embeddings", trained);
    rotary.short_wave = trained / positive("high_freq_factor");
    rotary.long_wave = trained / positive("low_freq_factor");
    if (rotary.short_wave >= rotary.long_wave)
      parameters.Reject("high_freq_factor", "must be above low_freq_factor");
  }
  rotary.base = ReadRotaryBase(config, std::move(parameters), key, fallback);
  return rotary;
}

RotarySpec ReadRotary(Config& config, double fallback) {
  const bool is_older = !config.Get("rope_scaling", nlohmann::json()).empty();
  return ReadRotary(config,
                    config.Part(is_older ? "rope_scaling" : "rope_parameters", ScaledRotaryKeys()),
                    "rope_theta", fallback);
}

Config NestedConfig(Config& config, std::string_view key) {
  const auto part = config.Get(key, nlohmann::json());
  if (!part.is_object()) config.Reject(key, "is missing");
  return {absl::StrCat("config.json: ", Quote(key)), part};
}

}  // namespace embank::families
