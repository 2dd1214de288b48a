#pragma once

#include <string>

#include "absl/status/status.h"
#include "model/spec/config.h"
#include "model/spec/model_spec.h"

namespace embank {

bool HasWeights(ModelFiles& files);

// Fetches the transformer's weights, whole or in shards, and accounts for every tensor.
absl::Status ReadWeights(ModelFiles& files, ModelSpec& spec);

absl::Status ReadDenseWeights(ModelFiles& files, std::string role, HeadStep& step);

}  // namespace embank
