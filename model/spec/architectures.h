// The architectures that the native worker runs, each as a short description in families/.

#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "model/spec/transformer_spec.h"

namespace embank {

class Config;
struct KeyTable;

// How AutoTokenizer picks a class for an architecture.
struct TokenizerChoice {
  std::string_view usual;  // If the model's files name none.
  bool is_fixed = false;   // It takes that one, whatever they name.
};

struct Architecture {
  std::string_view name;  // The `model_type` of config.json.
  // Part of every view id. Entries never change, so a change that corrects this architecture's
  // vectors must raise it above every revision that docs/internals.md lists.
  int revision;
  TokenizerChoice tokenizer;
  const KeyTable& (*keys)();
  TransformerSpec (*read)(Config& config);
  // Its checkpoints still name that code, which transformers' own class now stands in for.
  bool began_as_own_code = false;
};

absl::StatusOr<const Architecture*> FindArchitecture(std::string_view name);

// Whether an earlier release ran it, and may have read its files otherwise than this one does.
bool WasInFirstRelease(std::string_view name);

// Finds the architecture that a config.json names, and applies its tables of keys.
absl::StatusOr<const Architecture*> ApplyArchitecture(Config& config);

}  // namespace embank
