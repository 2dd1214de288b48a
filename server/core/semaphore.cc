#include "server/core/semaphore.h"

namespace embank {

bool Semaphore::Acquire(size_t count, const IsCancelled& cancelled) {
  const absl::MutexLock lock(mutex_);
  const auto position = waiting_.insert(waiting_.end(), count);
  const auto fits = [&]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return position == waiting_.begin() && (used_ == 0 || used_ + count <= limit_);
  };
  while (!clock_.AwaitWithDeadline(&mutex_, absl::Condition(&fits),
                                   clock_.TimeNow() + kCancelCheckInterval) &&
         !cancelled()) {
  }
  const bool granted = fits();
  waiting_.erase(position);
  if (granted) used_ += count;
  return granted;
}

void Semaphore::Release(size_t count) {
  const absl::MutexLock lock(mutex_);
  used_ -= count;
}

}  // namespace embank
