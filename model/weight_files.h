#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "base/model_spec.h"
#include "model/config.h"

namespace embank {

// The name of the one file of weights in `folder`: safetensors if there is a choice.
fs::path WeightsFile(ModelFiles& files, const fs::path& folder);

// Fetches the transformer's weights, whole or in shards, and checks that they have every tensor
// that `spec` names. That is known before any worker starts, and shapes are checked when one does.
absl::Status ReadWeights(ModelFiles& files, const fs::path& folder, ModelSpec& spec);

}  // namespace embank
