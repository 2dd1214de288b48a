#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "model/spec/architectures.h"
#include "model/spec/config.h"
#include "model/spec/model_spec.h"

namespace embank {

// What the rest of a model says of its tokenizer.
struct TokenizerContext {
  TokenizerChoice choice;                   // That of its architecture.
  std::optional<std::string> config_class;  // The "tokenizer_class" of its config.json.
  // A diffusers pipeline loads this class, whatever the other files name.
  std::optional<std::string> given_class;
  bool lowercase_first = false;
  bool has_type_embeddings = false;
  bool has_first_revision = true;  // Whether revision 1 may have read its files otherwise.
};

struct FoundTokenizer {
  TokenizerSpec spec;
  std::optional<double> max_tokens;  // A double, because "no limit" is written as 1e30.
  bool closes_with_special_token = false;
  bool is_as_in_first_revision = true;
};

bool HasTokenizer(ModelFiles& files);

// Works out the tokenizer that transformers' AutoTokenizer would load from `files`, or the class
// that `context` gives.
absl::StatusOr<FoundTokenizer> ReadTokenizer(ModelFiles& files, const TokenizerContext& context);

}  // namespace embank
