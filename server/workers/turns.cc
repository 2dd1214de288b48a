#include "server/workers/turns.h"

#include <algorithm>
#include <utility>

#include "absl/time/clock.h"

namespace embank {

std::unique_ptr<Turns::Turn> Turns::Await(bool is_alone, const IsCancelled& cancelled) {
  const size_t places = is_alone ? limit_ : 1;
  bool is_waiting = false;
  // It is asked only once there has been a wait.
  const bool granted = places_.Acquire(places, [&] {
    if (!std::exchange(is_waiting, true)) ++waiting_;
    return cancelled();
  });
  if (is_waiting) --waiting_;
  return granted ? std::unique_ptr<Turn>(new Turn(*this, places)) : nullptr;
}

Turns::Turn::Turn(Turns& turns, size_t places)
    : turns_(turns), places_(places), began_(absl::Now()) {}

Turns::Turn::~Turn() {
  turns_.places_.Release(places_);
  if (is_over_) --turns_.leaving_;
}

absl::Duration Turns::Turn::MarkLoaded() { return load_time_ = absl::Now() - began_; }

bool Turns::Turn::IsOver(absl::Duration idle_for) {
  // A short pause may be its client's step between two batches.
  const bool is_due = idle_for >= std::min(load_time_ / 2, absl::Seconds(1)) ||
                      absl::Now() - began_ >= 11 * load_time_;
  int leaving = turns_.leaving_;
  if (!is_over_ && is_due && leaving < turns_.waiting_) {
    is_over_ = turns_.leaving_.compare_exchange_strong(leaving, leaving + 1);
  }
  return is_over_;
}

}  // namespace embank
