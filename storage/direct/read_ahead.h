#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "base/system/resources.h"

namespace embank {

// Gives the disk all of a request's reads at once, where page faults would give it one at a time.
// That takes a system call for each record, so it stops while the page cache has them all.
// Thread-safe.
class ReadAhead {
 public:
  // For the first `most_bytes` of each record. `view_bytes` is the size of all of their view's.
  void Start(std::span<const std::string_view> records, size_t most_bytes, uint64_t view_bytes);

  // Runs `read`, and notes whether that had to wait for the disk.
  void Watch(absl::FunctionRef<void()> read);

 private:
  const uint64_t memory_ = AvailableMemory();
  std::atomic<bool> is_needed_ = true;
};

}  // namespace embank
