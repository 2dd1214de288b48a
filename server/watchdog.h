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
  // Calls `bark`, once, when it has not been fed for `patience`. If there is an `is_waiting`, its
  // being false counts as feeding.
  Watchdog(absl::Duration patience, std::function<void()> bark,
           std::function<bool()> is_waiting = nullptr);
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;
  ~Watchdog();

  void Feed() { hungry_ticks_ = 0; }
  bool has_barked() const { return has_barked_; }

 private:
  class Pack;

  void Tick();

  const absl::Duration patience_;
  const std::function<void()> bark_;
  const std::function<bool()> is_waiting_;
  std::atomic<int64_t> hungry_ticks_ = 0;
  std::atomic<bool> has_barked_ = false;
};

}  // namespace embank
