#pragma once

#include <cstdint>
#include <vector>

#include "encoder/forward/kernels.h"

namespace embank {

// The only kind of batch: sequences end to end, with no padding but what a view asks for. A GPU is
// fastest when they are in order of length.
struct PackedTokens {
  std::vector<int64_t> ids;
  std::vector<int64_t> type_ids;
  std::vector<int64_t> starts = {0};  // Of each sequence, and then the total. None is empty.
  std::vector<int64_t> kept;       // The tokens whose states are wanted, in rising order. Not none.
  std::vector<Unmasked> unmasked;  // For each sequence, or none if nothing is masked.

  BatchShape Shape() const { return {.starts = starts, .kept = kept, .unmasked = unmasked}; }
};

}  // namespace embank
