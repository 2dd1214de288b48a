#include "server/core/limits.h"

#include "absl/strings/str_cat.h"
#include "base/status.h"

namespace embank {

Gate Gate::ForConnections(const Limits& limits) {
  return {static_cast<uint64_t>(limits.max_connections), "--max-connections", "clients at once"};
}

Gate Gate::ForQueue(const Limits& limits) {
  return {static_cast<uint64_t>(limits.max_queue), "--max-queue", "requests that wait for misses"};
}

Gate Gate::ForSharedMemory(const Limits& limits) {
  return {limits.max_shared_memory, "--max-shared-memory", "bytes"};
}

Gate::Gate(uint64_t limit, std::string_view flag, std::string_view what)
    : limit_(limit),
      refusal_(Busy(absl::StrCat("the daemon has reached its ", flag, " of ", limit, " ", what,
                                 ". Try again, or raise that."))) {}

absl::StatusOr<std::shared_ptr<void>> Gate::Enter(uint64_t count) {
  for (uint64_t inside = inside_; count <= limit_ - inside;) {
    if (inside_.compare_exchange_weak(inside, inside + count))
      return std::shared_ptr<void>(nullptr, [this, count](void*) { inside_ -= count; });
  }
  return refusal_;
}

}  // namespace embank
