#pragma once

#include <cstdint>
#include <vector>

#include "encoder/forward/kernels.h"

namespace embank {

// The only kind of batch: sequences end to end, with no padding but what a view asks for. A GPU is
// fastest when they are in order of length.
// Each token has a row of states. In a causal model, the same start of several sequences may share
// its rows.
struct PackedTokens {
  std::vector<int64_t> ids;  // Of each row.
  std::vector<int64_t> type_ids;
  std::vector<int64_t> starts = {0};
  std::vector<int64_t> kept;  // Not none.
  std::vector<Unmasked> unmasked;
  std::vector<int64_t> rows;

  // It explains the other members.
  BatchShape Shape() const {
    return {.starts = starts, .kept = kept, .unmasked = unmasked, .rows = rows};
  }
};

}  // namespace embank
