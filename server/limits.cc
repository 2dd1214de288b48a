#include "server/limits.h"

#include "absl/strings/str_cat.h"
#include "proto/convert.h"

namespace embank {

Gate Gate::ForConnections(const Limits& limits) {
  return {limits.max_connections, "--max-connections", "clients at once"};
}

Gate Gate::ForQueue(const Limits& limits) {
  return {limits.max_queue, "--max-queue", "requests that wait for misses"};
}

Gate::Gate(int limit, std::string_view flag, std::string_view what)
    : limit_(limit),
      refusal_(Busy(absl::StrCat("the daemon has reached its ", flag, " of ", limit, " ", what,
                                 ". Try again, or raise that."))) {}

absl::StatusOr<std::shared_ptr<void>> Gate::Enter() {
  for (int inside = inside_; inside < limit_;) {
    if (inside_.compare_exchange_weak(inside, inside + 1))
      return std::shared_ptr<void>(nullptr, [this](void*) { --inside_; });
  }
  return refusal_;
}

}  // namespace embank
