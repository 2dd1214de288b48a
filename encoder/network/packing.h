// From a batch's sequences to the passes that compute them.

#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "encoder/forward/bags.h"
#include "encoder/forward/packed_tokens.h"
#include "encoder/tokens/sequence.h"

namespace embank {

struct PackingRule {
  size_t pass_tokens = 0;  // As a TokenTally counts. A longer window has a pass to itself.
  bool shares_prefixes = false;
};

// The passes keep only the rows that `pools` need. Their members count the tokens of `sequences`
// before the call, and those kept rows after it.
std::vector<PackedTokens> Pack(std::span<const Sequence* const> sequences,
                               std::span<Bags* const> pools, const PackingRule& rule);

}  // namespace embank
