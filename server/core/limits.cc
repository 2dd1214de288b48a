#include "server/core/limits.h"

#include "absl/strings/str_cat.h"
#include "base/status.h"

namespace embank {

Limiter Limiter::ForConnections(const Limits& limits) {
  return {static_cast<uint64_t>(limits.max_connections), "--max-connections", "clients at once"};
}

Limiter Limiter::ForQueue(const Limits& limits) {
  return {static_cast<uint64_t>(limits.max_queue), "--max-queue", "requests that wait for misses"};
}

Limiter Limiter::ForSharedMemory(const Limits& limits) {
  return {limits.max_shared_memory, "--max-shared-memory", "bytes"};
}

Limiter::Limiter(uint64_t limit, std::string_view flag, std::string_view what)
    : limit_(limit),
      refusal_(Busy(absl::StrCat("the daemon has reached its ", flag, " of ", limit, " ", what,
                                 ". Try again, or raise that."))) {}

absl::StatusOr<std::shared_ptr<void>> Limiter::TryAcquire(uint64_t count) {
  for (uint64_t used = used_; count <= limit_ - used;) {
    if (used_.compare_exchange_weak(used, used + count))
      return std::shared_ptr<void>(nullptr, [this, count](void*) { used_ -= count; });
  }
  return refusal_;
}

}  // namespace embank
