#include "encoder/memory_budget.h"

#include <algorithm>

namespace embank {

int64_t MemoryBudget::ForBatches() const {
  const absl::MutexLock lock(mutex_);
  return unkept_;
}

MemoryBudget::Share MemoryBudget::KeepLocked(int64_t bytes, int64_t batch_bytes) {
  unkept_ -= bytes;
  const auto need = batch_needs_.insert(batch_bytes);
  return {this, [self = shared_from_this(), bytes, need](void* /*budget*/) {
            const absl::MutexLock lock(self->mutex_);
            self->unkept_ += bytes;
            self->batch_needs_.erase(need);
          }};
}

MemoryBudget::Share MemoryBudget::Keep(int64_t bytes) {
  const absl::MutexLock lock(mutex_);
  return KeepLocked(bytes, 0);
}

MemoryBudget::Share MemoryBudget::KeepIfRoom(int64_t bytes, int64_t batch_bytes) {
  const absl::MutexLock lock(mutex_);
  if (unkept_ - bytes < std::max(batch_bytes, *batch_needs_.rbegin())) return nullptr;
  Share share = KeepLocked(bytes, batch_bytes);
  // The batches that are running may have counted on those bytes.
  const auto fits = [this]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return borrowed_ <= std::max<int64_t>(unkept_, 0);
  };
  mutex_.Await(absl::Condition(&fits));
  return share;
}

MemoryBudget::Share MemoryBudget::Borrow(int64_t bytes) {
  const auto is_decided = [&]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return bytes > unkept_ || borrowed_ + bytes <= unkept_;
  };
  const absl::MutexLock lock(mutex_, absl::Condition(&is_decided));
  if (bytes > unkept_) return nullptr;
  borrowed_ += bytes;
  return {this, [self = shared_from_this(), bytes](void* /*budget*/) {
            const absl::MutexLock lock(self->mutex_);
            self->borrowed_ -= bytes;
          }};
}

}  // namespace embank
