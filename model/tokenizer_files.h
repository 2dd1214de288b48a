#pragma once

#include <string>

#include "absl/status/status.h"
#include "base/model_spec.h"
#include "model/config.h"
#include "model/pipeline.h"

namespace embank {

// Fills in the tokenizer and the length limits of `spec`, from tokenizer.json or else from a bare
// vocabulary. `default_class` applies unless tokenizer_config.json names one.
absl::Status ReadTokenizer(ModelFiles& files, const Pipeline& pipeline, std::string default_class,
                           ModelSpec& spec);

}  // namespace embank
