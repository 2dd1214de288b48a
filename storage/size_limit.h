#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/base/thread_annotations.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"

namespace embank {

class Database;

// Keeps the files of a database's entries within `max_bytes`, unless that is 0. Thread-safe.
class SizeLimit {
 public:
  SizeLimit(const Database& database, uint64_t max_bytes)
      : database_(database), max_bytes_(max_bytes) {}

  // Under a limit, writers take turns, so that none is left out of a measurement.
  absl::Status WriteIfRoom(size_t records, size_t bytes, absl::FunctionRef<absl::Status()> write);
  // Fails once not even a small record would be admitted.
  absl::Status Check() const;
  // For after something has been removed.
  void Reset();

 private:
  absl::Status Refusal() const;

  const Database& database_;
  const uint64_t max_bytes_;
  std::atomic<bool> is_full_ = false;
  absl::Mutex mutex_;
  std::optional<uint64_t> most_used_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace embank
