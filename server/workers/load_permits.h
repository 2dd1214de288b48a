#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/time/clock_interface.h"
#include "absl/time/time.h"
#include "server/core/semaphore.h"

namespace embank {

// Lets only so many models be loaded on a device at once, in the order in which they ask.
// Thread-safe.
class LoadPermits {
 public:
  // One model may be loaded for as long as this lives. Not thread-safe.
  class Permit {
   public:
    Permit(LoadPermits& permits, size_t count)
        : permits_(permits), count_(count), began_(permits.clock_.TimeNow()) {}
    Permit(const Permit&) = delete;
    Permit& operator=(const Permit&) = delete;
    ~Permit();

    // Returns how long it took.
    absl::Duration MarkLoaded() { return load_time_ = permits_.clock_.TimeNow() - began_; }

    // Whether the model should be unloaded for one that waits. Once true, it stays true. A busy
    // model first works ten times as long as it took to load, so that loading stays a small part.
    bool ShouldYield(absl::Duration idle_for);

   private:
    LoadPermits& permits_;
    const size_t count_;
    const absl::Time began_;
    absl::Duration load_time_;
    bool is_yielding_ = false;
  };

  // A `limit` of 0 is none.
  explicit LoadPermits(size_t limit, absl::Clock& clock = absl::Clock::GetRealClock())
      : limit_(limit == 0 ? SIZE_MAX / 2 : limit), clock_(clock), semaphore_(limit_, clock) {}

  // Null if cancelled. While a permit that `is_exclusive` lives, no other model has one.
  std::unique_ptr<Permit> Acquire(bool is_exclusive, const IsCancelled& cancelled);

 private:
  const size_t limit_;
  absl::Clock& clock_;
  Semaphore semaphore_;
  std::atomic<int> waiting_ = 0;
  std::atomic<int> yielding_ = 0;  // So that one waiter unloads only one model at a time.
};

}  // namespace embank
