// The architectures that the native worker runs, each as a short description.

#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "base/transformer_spec.h"

namespace embank {

class Config;

struct Architecture {
  std::string_view name;  // The `model_type` of config.json.
  // Part of every view id. Entries never change, so a change that corrects this architecture's
  // vectors must raise it.
  int revision;
  std::string_view default_tokenizer;
  TransformerSpec (*read)(Config& config);
};

absl::StatusOr<const Architecture*> FindArchitecture(std::string_view name);

}  // namespace embank
