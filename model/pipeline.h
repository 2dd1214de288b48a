// The sentence-transformers side of a model: its modules, prompts and length limit.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/model_spec.h"
#include "model/config.h"

namespace embank {

struct Pipeline {
  struct Module {
    std::string kind;  // Such as "Pooling".
    fs::path folder;
  };

  fs::path transformer_folder;
  std::vector<Module> later_modules;
  std::optional<int> max_tokens;
  bool lowercase = false;
  bool is_plain_transformer = true;  // There is no modules.json.
};

// Refuses a module that embank does not run.
absl::StatusOr<Pipeline> ReadPipeline(ModelFiles& files);

// Fills in the pooling, the head and the prompts of `spec`, whose transformer is already read.
absl::Status ReadSentenceDefaults(ModelFiles& files, const Pipeline& pipeline, ModelSpec& spec);

}  // namespace embank
