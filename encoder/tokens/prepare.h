// From an input and its views to the token sequences that the forward pass must run.

#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "base/input.h"
#include "base/view.h"
#include "encoder/tokens/sequence.h"
#include "encoder/tokens/tokenizer.h"
#include "model/spec/model_spec.h"

namespace embank {

struct PreparedInput {
  struct Output {
    View view;
    absl::StatusOr<size_t> sequence;  // An index into `sequences`.
  };

  std::vector<Sequence> sequences;  // Views that tokenize the input alike share one.
  std::vector<Output> outputs;

  size_t TokenCount() const;
  // The tokens at the starts of its sequences that those of `other` have too.
  size_t PrefixInCommon(const PreparedInput& other) const;
};

// The rows of a model's embedding tables.
struct TableSizes {
  int64_t ids = 0;
  int64_t type_ids = 0;  // 0: it takes no type ids.
};

PreparedInput PrepareInput(const Tokenizer& tokenizer, const ModelSpec& model, TableSizes tables,
                           const Input& input, std::vector<View> views);

}  // namespace embank
