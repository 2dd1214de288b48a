// Fitting an input's tokens to a view's length limit: context, truncation and windows.

#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "base/input.h"
#include "base/view.h"
#include "encoder/tokens/tokenizer.h"

namespace embank {

// What the model sees at once.
struct Window {
  std::vector<int32_t> ids;
  std::vector<int32_t> type_ids;
  std::vector<int32_t> kept;  // The positions whose states are used.
  // The positions at each end that no token attends to.
  int32_t masked_first = 0;
  int32_t masked_last = 0;

  bool operator==(const Window&) const = default;
};

struct Sequence {
  std::vector<Window> windows;
  // What the windows keep, in order: the input's own tokens once each, between the special ones.
  std::vector<Token> tokens;
  size_t opening_tokens = 0;
  size_t closing_tokens = 0;
  size_t words = 0;
  size_t unpooled_tokens = 0;  // Those at the start that belong to a prompt which pooling skips.
  size_t pooler_token = 0;     // The one that the model's pooler reads.
  bool truncated = false;

  bool operator==(const Sequence&) const = default;
};

// `tokenized` is of `input`. OUT_OF_RANGE if it is too long for `view`.
absl::StatusOr<Sequence> MakeSequence(Tokenized tokenized, const Input& input, const View& view,
                                      bool truncate_left);

// Fills up a sequence that fits one window.
void Pad(const View& view, const TokenizerSpec& tokenizer, Sequence& sequence);

}  // namespace embank
