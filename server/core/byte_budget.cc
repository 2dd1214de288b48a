#include "server/core/byte_budget.h"

namespace embank {

bool ByteBudget::Acquire(size_t bytes, const IsCancelled& cancelled) {
  const absl::MutexLock lock(mutex_);
  const auto place = waiting_.insert(waiting_.end(), bytes);
  const auto fits = [&]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return place == waiting_.begin() && (used_ == 0 || used_ + bytes <= limit_);
  };
  while (!mutex_.AwaitWithTimeout(absl::Condition(&fits), kCancelCheckInterval) && !cancelled()) {
  }
  const bool granted = fits();
  waiting_.erase(place);
  if (granted) used_ += bytes;
  return granted;
}

void ByteBudget::Release(size_t bytes) {
  const absl::MutexLock lock(mutex_);
  used_ -= bytes;
}

}  // namespace embank
