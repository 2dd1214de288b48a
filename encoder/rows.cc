#include "encoder/rows.h"

#include <algorithm>
#include <utility>

namespace embank {

std::vector<TokenRange> RowRanges(const Sequence& sequence, const View& view, int64_t start) {
  const Level level = view.format.level;
  const int64_t end = start + std::ssize(sequence.tokens);
  if (level == Level::kSentence) {
    return {{std::min(end, start + static_cast<int64_t>(sequence.unpooled_tokens)), end, start,
             static_cast<int64_t>(sequence.pooler_token)}};
  }
  std::vector<TokenRange> ranges(level == Level::kWord ? sequence.words : sequence.tokens.size());
  for (int64_t index = start; index < end; ++index) {
    const int64_t row = level == Level::kWord ? sequence.tokens[index - start].word : index - start;
    if (row < 0) continue;
    TokenRange& range = ranges.at(row);
    range = {range.begin == range.end ? index : range.begin, index + 1, start};
  }
  if (view.special_tokens) {
    ranges.insert(ranges.begin(), {start, start + (sequence.opening_tokens > 0 ? 1 : 0), start});
    ranges.push_back({end - (sequence.closing_tokens > 0 ? 1 : 0), end, start});
  }
  return ranges;
}

Entry MakeEntry(const Sequence& sequence, const RowFormat& format, std::span<const TokenRange> rows,
                DType computed_in, PerColumn<std::string> columns) {
  const auto append = [&columns](Column column, auto value) {
    columns[column].append(reinterpret_cast<const char*>(&value), sizeof(value));
  };
  if (format.level == Level::kToken) {
    for (const Token& token : sequence.tokens) {
      append(kTokenIds, token.id);
      append(kOffsets, token.begin);
      append(kOffsets, token.end);
      append(kWordIds, token.word);
      append(kTypeIds, static_cast<uint8_t>(token.type_id));
    }
  } else if (format.level == Level::kWord) {
    for (const TokenRange& row : rows)
      append(kEmptyWords, static_cast<uint8_t>(row.begin == row.end));
  }
  Entry entry{.format = format,
              .rows = static_cast<uint32_t>(rows.size()),
              .truncated = sequence.truncated,
              .computed_in = computed_in};
  entry.Adopt(std::move(columns));
  return entry;
}

}  // namespace embank
