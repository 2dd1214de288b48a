#pragma once

#include <algorithm>

#include "absl/time/clock_interface.h"

namespace embank {

// For tests on one thread: a wait takes no time, and moves the clock to its end.
class FakeClock final : public absl::Clock {
 public:
  absl::Time TimeNow() override { return now_; }
  void Sleep(absl::Duration duration) override { SleepUntil(now_ + duration); }
  void SleepUntil(absl::Time time) override { now_ = std::max(now_, time); }

  bool AwaitWithDeadline(absl::Mutex* /*mutex*/, const absl::Condition& condition,
                         absl::Time deadline) override {
    if (condition.Eval()) return true;
    SleepUntil(deadline);
    return false;
  }

  // How far `work` moves the clock.
  template <typename Work>
  absl::Duration Measure(Work work) {
    const absl::Time start = now_;
    work();
    return now_ - start;
  }

 private:
  absl::Time now_ = absl::UnixEpoch();
};

}  // namespace embank
