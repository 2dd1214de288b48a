#pragma once

#include <cstddef>
#include <functional>
#include <list>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock_interface.h"
#include "absl/time/time.h"

namespace embank {

// Tells a wait that its caller has gone. It is asked once every kCancelCheckInterval.
using IsCancelled = std::function<bool()>;
inline constexpr absl::Duration kCancelCheckInterval = absl::Milliseconds(50);

// A weighted semaphore: first come, first served. Thread-safe.
class Semaphore {
 public:
  explicit Semaphore(size_t limit, absl::Clock& clock = absl::Clock::GetRealClock())
      : limit_(limit), clock_(clock) {}

  // Waits for room. More than the limit is granted when nothing else is. False if cancelled.
  bool Acquire(size_t count, const IsCancelled& cancelled);
  void Release(size_t count);

 private:
  const size_t limit_;
  absl::Clock& clock_;
  absl::Mutex mutex_;
  size_t used_ ABSL_GUARDED_BY(mutex_) = 0;
  std::list<size_t> waiting_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace embank
