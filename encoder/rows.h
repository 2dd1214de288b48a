// Which tokens make each row of an entry.

#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/entry.h"
#include "base/view.h"
#include "encoder/tokens/sequence.h"

namespace embank {

// The tokens of a batch that make one row. Without any, the row is zeros.
struct TokenRange {
  int64_t begin = 0;
  int64_t end = 0;
  int64_t sequence_start = 0;
  int64_t pooler_token = 0;  // Counted from there.
};

// The rows of `sequence` under `view`, given where in the batch it starts.
std::vector<TokenRange> RowRanges(const Sequence& sequence, const View& view, int64_t start);

// Adds what describes the rows to `columns`.
Entry MakeEntry(const Sequence& sequence, const RowFormat& format, std::span<const TokenRange> rows,
                DType computed_in, PerColumn<std::string> columns);

}  // namespace embank
