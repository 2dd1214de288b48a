#include "storage/direct/read_ahead.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>

namespace embank {
namespace {

rusage UsageOfThread() {
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return usage;
}

}  // namespace

void ReadAhead::Start(std::span<const std::string_view> records, size_t most_bytes,
                      uint64_t view_bytes) {
  if (!is_needed_ || std::ranges::all_of(records, &std::string_view::empty)) return;
  // The kernel reads no more for one call than the disk's read_ahead_kb, which is this by default.
  constexpr uintptr_t kBytesPerCall = 128 << 10;
  // If the page cache can keep the whole view, a record's neighbours are worth reading with it.
  const uintptr_t unit = view_bytes < memory_ / 2 ? kBytesPerCall : getpagesize();
  const int64_t blocks_before = UsageOfThread().ru_inblock;
  for (const std::string_view record : records) {
    if (record.empty()) continue;
    const auto start = reinterpret_cast<uintptr_t>(record.data());
    const uintptr_t end = (start + std::min(record.size(), most_bytes) + unit - 1) / unit * unit;
    for (uintptr_t at = start / unit * unit; at < end; at += kBytesPerCall) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      madvise(reinterpret_cast<void*>(at), std::min(end - at, kBytesPerCall), MADV_WILLNEED);
    }
  }
  is_needed_ = UsageOfThread().ru_inblock > blocks_before;
}

void ReadAhead::Watch(absl::FunctionRef<void()> read) {
  const int64_t faults_before = UsageOfThread().ru_majflt;
  read();
  if (UsageOfThread().ru_majflt > faults_before) is_needed_ = true;
}

}  // namespace embank
