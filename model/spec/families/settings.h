// Settings that several architectures spell alike. A problem waits in `config`.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/spec/config.h"
#include "model/spec/transformer_spec.h"

namespace embank::families {

// What a config.json that leaves them out stands for.
struct Sizes {
  int layers = 12;
  int width = 768;
  int heads = 12;
  int inner_width = 3072;
};

Activation ReadActivation(Config& config, std::string_view key, std::string fallback = "gelu");

std::vector<LayerSpec> ReadLayers(Config& config, std::string_view key, int fallback,
                                  const LayerSpec& each = {});

// transformers 5 writes `parameters`; earlier versions write `key`.
double ReadRotaryBase(Config& config, Config parameters, std::string_view key, double fallback);

// The same with any scaling of the positions. `parameters` have ScaledRotaryKeys.
RotarySpec ReadRotary(Config& config, Config parameters, std::string_view key, double fallback);
// For a model whose layers all turn alike.
RotarySpec ReadRotary(Config& config, double fallback);

// The settings under `key`, as a config.json of their own. Fail `config` with its status after use.
Config NestedConfig(Config& config, std::string_view key);

}  // namespace embank::families
