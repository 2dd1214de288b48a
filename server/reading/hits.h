#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/clock.h"
#include "server/core/bank.h"
#include "server/core/request.h"
#include "storage/located_entries.h"

namespace embank {

absl::Status NotAllHits();

// Answers a request whose entries are all stored, with one copy from the page cache. This is the
// path of every epoch but the first.
//
// It fails with NotAllHits, and counts nothing, if any entry is missing, damaged or of an unusual
// kind. A PageReader then has to find out which.
class Hits {
 public:
  // What is left of consecutive entries, besides their values.
  struct Details {
    PerColumn<std::string> columns;
    std::vector<int64_t> truncated;  // Positions in the request.
  };

  // `bank` and `request` must outlive it.
  static absl::StatusOr<Hits> Find(Bank& bank, const ResolvedRequest& request);

  const ResolvedRequest& request() const { return request_; }
  std::span<const uint32_t> rows(size_t view) const { return rows_[view]; }
  // Of all Details.
  size_t detail_bytes() const { return detail_bytes_; }

  // Checks and copies the entries from `first` on. `starts` has the offset of each within `memory`,
  // and then the end. What an entry leaves of its room is filled with zeros.
  absl::StatusOr<Details> Copy(size_t view, size_t first, std::span<const size_t> starts,
                               char* memory) const;

  // Call it once all have been copied.
  void Count() const;

 private:
  Hits(Bank& bank, const ResolvedRequest& request) : bank_(bank), request_(request) {}

  Bank& bank_;
  const ResolvedRequest& request_;
  absl::Time start_ = absl::Now();
  std::vector<LocatedEntries> entries_;
  std::vector<std::vector<uint32_t>> rows_;
  size_t detail_bytes_ = 0;
};

}  // namespace embank
