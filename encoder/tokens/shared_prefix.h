// In a causal model, a token's states follow from the tokens before it. So windows that start alike
// can share the work on that start.

#pragma once

#include <algorithm>
#include <cstddef>

#include "encoder/tokens/sequence.h"

namespace embank {

// How many of its first tokens a window may share. The last is its own, so that it has one.
inline size_t ShareableTokens(const Window& window) {
  if (window.masked_first > 0) return 0;
  return window.ids.size() - std::max<size_t>(window.masked_last, 1);
}

inline size_t CommonPrefix(const Window& one, const Window& other) {
  const size_t most = std::min(ShareableTokens(one), ShareableTokens(other));
  size_t count = 0;
  while (count < most && one.ids[count] == other.ids[count] &&
         one.type_ids[count] == other.type_ids[count])
    ++count;
  return count;
}

// How much of a batch some windows take.
class TokenTally {
 public:
  // `shared` of its `tokens` are an earlier window's too.
  void Add(size_t tokens, size_t shared) {
    tokens_ += tokens;
    shared_ += shared;
    longest_prefix_ = std::max(longest_prefix_, shared);
  }

  // A GPU has to copy what is shared, for attention.
  bool IsWorthSharing() const { return shared_ > 0 && shared_ * kSharedPerToken >= tokens_; }

  // A shared token still takes some memory. The longest prefix comes on top of a batch, so that
  // even one that is longer than a batch is shared.
  size_t Cost() const {
    if (!IsWorthSharing()) return tokens_;
    return tokens_ - shared_ - longest_prefix_ + (shared_ / kSharedPerToken);
  }

 private:
  static constexpr size_t kSharedPerToken = 8;

  size_t tokens_ = 0;
  size_t shared_ = 0;
  size_t longest_prefix_ = 0;
};

}  // namespace embank
