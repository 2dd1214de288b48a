// A LoRA adapter, as PEFT saves it.

#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "model/spec/config.h"
#include "model/spec/model_spec.h"

namespace embank {

inline constexpr const char* kAdapterConfig = "adapter_config.json";

// Refuses what embank does not follow.
absl::StatusOr<Config> ReadAdapterConfig(ModelFiles& files, bool is_in_pipeline);

// Fetches the adapter's weights, and matches each of its tensors to `spec`, whose own weights are
// already read. `prefix` is what its architecture puts before the names under a task head.
absl::Status ReadAdapter(ModelFiles& files, Config& config, const std::string& prefix,
                         ModelSpec& spec);

}  // namespace embank
