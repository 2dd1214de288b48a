#include "server/workers/load_permits.h"

#include <algorithm>
#include <utility>

namespace embank {

std::unique_ptr<LoadPermits::Permit> LoadPermits::Acquire(bool is_exclusive,
                                                          const IsCancelled& cancelled) {
  const size_t count = is_exclusive ? limit_ : 1;
  bool is_waiting = false;
  // It is asked only once there has been a wait.
  const bool granted = semaphore_.Acquire(count, [&] {
    if (!std::exchange(is_waiting, true)) ++waiting_;
    return cancelled();
  });
  if (is_waiting) --waiting_;
  return granted ? std::make_unique<Permit>(*this, count) : nullptr;
}

LoadPermits::Permit::~Permit() {
  permits_.semaphore_.Release(count_);
  if (is_yielding_) --permits_.yielding_;
}

bool LoadPermits::Permit::ShouldYield(absl::Duration idle_for) {
  // A short pause may be its client's step between two batches.
  const bool is_due = idle_for >= std::min(load_time_ / 2, absl::Seconds(1)) ||
                      permits_.clock_.TimeNow() - began_ >= 11 * load_time_;
  int yielding = permits_.yielding_;
  if (!is_yielding_ && is_due && yielding < permits_.waiting_)
    is_yielding_ = permits_.yielding_.compare_exchange_strong(yielding, yielding + 1);
  return is_yielding_;
}

}  // namespace embank
