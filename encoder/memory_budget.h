#pragma once

#include <cstdint>
#include <memory>
#include <set>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"

namespace embank {

// Shares a limit on a device's memory among its models and their batches. Thread-safe.
class MemoryBudget : public std::enable_shared_from_this<MemoryBudget> {
 public:
  // The bytes go back when it ends.
  using Share = std::shared_ptr<void>;

  explicit MemoryBudget(int64_t bytes) : unkept_(bytes) {}

  // What all batches together may take. It is negative if the limit is too low for the process.
  int64_t ForBatches() const;

  // For as long as a model is loaded, whether or not there is room.
  Share Keep(int64_t bytes);
  // Null unless that leaves room for a batch of `batch_bytes`, and for one of each other model.
  Share KeepIfRoom(int64_t bytes, int64_t batch_bytes);
  // For a batch. It waits for others to end, and gives null if even that would not make room.
  Share Borrow(int64_t bytes);

 private:
  Share KeepLocked(int64_t bytes, int64_t batch_bytes) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  mutable absl::Mutex mutex_;
  int64_t unkept_ ABSL_GUARDED_BY(mutex_);
  int64_t borrowed_ ABSL_GUARDED_BY(mutex_) = 0;
  std::multiset<int64_t> batch_needs_ ABSL_GUARDED_BY(mutex_) = {0};
};

}  // namespace embank
