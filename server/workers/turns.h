#pragma once

#include <atomic>
#include <cstddef>
#include <memory>

#include "absl/time/time.h"
#include "server/core/byte_budget.h"

namespace embank {

// Lets only so many models be loaded at once, in the order in which they ask. Thread-safe.
class Turns {
 public:
  // One model's leave to be loaded, for as long as it lives. Not thread-safe.
  class Turn {
   public:
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn();

    // Returns how long it took.
    absl::Duration MarkLoaded();

    // Whether the model should make way for one that waits. Once true, it stays true. A busy model
    // first works ten times as long as it took to load, so that loading stays a small part.
    bool IsOver(absl::Duration idle_for);

   private:
    friend class Turns;
    Turn(Turns& turns, size_t places);

    Turns& turns_;
    const size_t places_;
    const absl::Time began_;
    absl::Duration load_time_;
    bool is_over_ = false;
  };

  // A `limit` of 0 is none.
  explicit Turns(size_t limit) : limit_(limit == 0 ? SIZE_MAX / 2 : limit), places_(limit_) {}

  // Null if cancelled. During a turn that `is_alone`, no other model has one.
  std::unique_ptr<Turn> Await(bool is_alone, const IsCancelled& cancelled);

 private:
  const size_t limit_;
  ByteBudget places_;
  std::atomic<int> waiting_ = 0;
  std::atomic<int> leaving_ = 0;  // So that one waiter ends only one turn at a time.
};

}  // namespace embank
