#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "base/model_spec.h"

namespace embank {

// The model's tokenizer.json or, for a bare vocabulary, the one that transformers would write.
absl::StatusOr<std::string> TokenizerJson(const TokenizerSpec& spec);

}  // namespace embank
