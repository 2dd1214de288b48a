// The sentence-transformers side of a model: its modules, prompts and length limit.

#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "model/spec/config.h"
#include "model/spec/model_spec.h"

namespace embank {

struct Pipeline {
  struct Module {
    std::string kind;  // Such as "Pooling".
    fs::path folder;
  };

  fs::path transformer_folder;
  std::vector<Module> later_modules;
  int max_tokens = 0;  // In these three, 0 if there is no such limit.
  int max_query_tokens = 0;
  int max_document_tokens = 0;
  bool lowercase = false;
  bool is_plain_transformer = true;  // There is no modules.json.
};

// Refuses a module that embank does not run.
absl::StatusOr<Pipeline> ReadPipeline(ModelFiles& files);

// sentence-transformers lets a processor take the tokenizer's place. `files` are the transformer's.
absl::Status RefuseProcessors(ModelFiles& files);

// Fills in the pooling, the head and the prompts of `spec`, whose transformer is already read.
absl::Status ReadSentenceDefaults(ModelFiles& files, const Pipeline& pipeline, ModelSpec& spec);

}  // namespace embank
