// From an input and its views to the token sequences that the forward pass must run.

#pragma once

#include <cstddef>
#include <vector>

#include "absl/status/statusor.h"
#include "base/input.h"
#include "base/model_spec.h"
#include "base/view.h"
#include "encoder/tokenizer.h"

namespace embank {

struct Sequence {
  std::vector<Token> tokens;
  bool truncated = false;
  size_t words = 0;
  size_t unpooled_tokens =
      0;  // How many tokens at the start belong to a prompt that pooling skips.
};

struct PreparedInput {
  struct Output {
    View view;
    absl::StatusOr<size_t> sequence;  // An index into `sequences`.
  };

  std::vector<Sequence> sequences;  // Views that tokenize the input alike share one.
  std::vector<Output> outputs;

  size_t TokenCount() const;
};

PreparedInput PrepareInput(const Tokenizer& tokenizer, const ModelSpec& model, const Input& input,
                           std::vector<View> views);

}  // namespace embank
