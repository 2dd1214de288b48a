#include "server/reading/hits.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <numeric>
#include <utility>

#include "base/system/cpu_cache.h"
#include "proto/convert.h"

namespace embank {
namespace {

// What one thread copies at a time: large enough to be worth waking it for.
constexpr size_t kShareBytes = 512 << 10;
constexpr size_t kShareEntries = 256;
// More than this leaves the CPU's cache before it is read.
constexpr size_t kMostCachedBytes = 1 << 20;

struct Share {
  size_t first;
  size_t last;
  size_t first_row;
  std::vector<int64_t> truncated;
};

std::vector<Share> DivideIntoShares(std::span<const uint32_t> rows,
                                    std::span<const size_t> starts) {
  std::vector<Share> shares;
  for (size_t next = 0, row = 0; next < rows.size();) {
    Share& share = shares.emplace_back(Share{.first = next, .first_row = row});
    while (next < rows.size() && next - share.first < kShareEntries &&
           starts[next] - starts[share.first] < kShareBytes)
      row += rows[next++];
    share.last = next;
  }
  return shares;
}

}  // namespace

absl::Status NotAllHits() {
  return absl::AbortedError("not every entry is a plain hit. Ask again without only_hits.");
}

absl::StatusOr<Hits> Hits::Find(Bank& bank, const ResolvedRequest& request) {
  Hits hits(bank, request);
  size_t bytes = 0;
  for (size_t view = 0; view < request.views.size(); ++view) {
    const BoundView& bound = request.views[view];
    const RowFormat& format = bound.view.format;
    if (HasPaddedInput(request, bound)) return NotAllHits();
    const LocatedEntries& entries = hits.entries_.emplace_back(
        bank.store_.Locate(bound.id, format, request.keys[view], /*needs_all=*/true));
    std::optional<std::vector<uint32_t>> rows = entries.Rows();
    if (!rows) return NotAllHits();
    const size_t all_rows = std::accumulate(rows->begin(), rows->end(), size_t{0});
    hits.rows_.push_back(*std::move(rows));
    bytes += all_rows * format.BytesPerRow();
    hits.detail_bytes_ += all_rows * (format.BytesPerRow() - format.BytesPerRow(kValues));
  }
  if (bytes > std::min(request.max_bytes, kMaxReplyBytes)) return NotAllHits();
  for (const LocatedEntries& entries : hits.entries_) entries.StartReading();
  return hits;
}

absl::StatusOr<Hits::Details> Hits::Copy(size_t view, size_t first, std::span<const size_t> starts,
                                         char* memory) const {
  const std::span rows = std::span(rows_[view]).subspan(first, starts.size() - 1);
  const size_t all_rows = std::accumulate(rows.begin(), rows.end(), size_t{0});
  Details details;
  PerColumn<size_t> row_bytes;
  for (const Column column : kColumns) {
    row_bytes[column] = request_.views[view].view.format.BytesPerRow(column);
    if (column != kValues) details.columns[column].resize(all_rows * row_bytes[column]);
  }

  std::vector<Share> shares = DivideIntoShares(rows, starts);
  const bool is_large = starts.back() - starts.front() > kMostCachedBytes;
  std::atomic<bool> are_whole = true;
  bank_.copy_threads_.ForEach(shares.size(), [&](size_t number) {
    if (!are_whole) return;
    Share& share = shares[number];
    std::array<RecordTarget, kShareEntries> room;
    const std::span targets = std::span(room).first(share.last - share.first);
    for (size_t at = share.first, row = share.first_row; RecordTarget& target : targets) {
      target.rows = rows[at];
      target.is_uncached = is_large;
      for (const Column column : kColumns)
        target.columns[column] = details.columns[column].data() + (row * row_bytes[column]);
      target.columns[kValues] = memory + starts[at];
      row += rows[at++];
    }
    if (!entries_[view].Copy(first + share.first, targets)) {
      FinishUncachedWrites();  // Or they could land on what replaces them.
      are_whole = false;
      return;
    }
    for (size_t at = share.first; const RecordTarget& target : targets) {
      if (target.truncated) share.truncated.push_back(first + at);
      const size_t end = starts[at] + (target.rows * row_bytes[kValues]);
      if (end < starts[++at]) ZeroUncached({memory + end, memory + starts[at]});
    }
    FinishUncachedWrites();
  });
  if (!are_whole) return NotAllHits();
  for (const Share& share : shares)
    details.truncated.insert(details.truncated.end(), share.truncated.begin(),
                             share.truncated.end());
  return details;
}

void Hits::Count() const {
  bank_.counters_.hits += static_cast<int64_t>(request_.views.size() * request_.size());
  bank_.counters_.seconds_of_hits.Observe(absl::ToDoubleSeconds(absl::Now() - start_));
}

}  // namespace embank
