#pragma once

#include <atomic>
#include <cstdint>
#include <functional>

#include "absl/time/time.h"

namespace embank {

// Breaks a wait that has no deadline of its own. One thread serves all watchdogs, so they are
// cheap, and their functions must be quick. Time for which this process is suspended does not
// count.
class Watchdog {
 public:
  // Calls `on_timeout`, once, when it has not been reset for `timeout`. If there is an
  // `is_waiting`, time counts only while that is true, and starts again whenever it is false.
  Watchdog(absl::Duration timeout, std::function<void()> on_timeout,
           std::function<bool()> is_waiting = nullptr);
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;
  ~Watchdog();

  void Reset() { ticks_ = 0; }
  bool has_expired() const { return has_expired_; }

 private:
  class Ticker;

  void Tick();

  const absl::Duration timeout_;
  const std::function<void()> on_timeout_;
  const std::function<bool()> is_waiting_;
  std::atomic<int64_t> ticks_ = 0;
  std::atomic<bool> has_expired_ = false;
};

}  // namespace embank
