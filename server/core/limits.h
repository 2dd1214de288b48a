#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace embank {

struct Limits {
  int max_connections = 4096;  // On each socket or port. In gRPC and HTTP, calls in progress.
  int max_queue = 1024;        // Requests that wait for misses.
  uint64_t max_shared_memory = uint64_t{16} << 30;  // Of all connections together.
  absl::Duration stall_timeout = absl::Seconds(60);
};

// A port takes this many connections past `max_connections`, to tell them that it is busy.
inline constexpr int kSpareConnections = 1024;

// Hands out only so many permits at once, and refuses further ones as busy. Thread-safe.
class Limiter {
 public:
  static Limiter ForConnections(const Limits& limits);
  static Limiter ForQueue(const Limits& limits);
  static Limiter ForSharedMemory(const Limits& limits);

  // The permits are held for as long as the result lives, which must not outlive the limiter.
  absl::StatusOr<std::shared_ptr<void>> TryAcquire(uint64_t count = 1);

 private:
  Limiter(uint64_t limit, std::string_view flag, std::string_view what);

  const uint64_t limit_;
  const absl::Status refusal_;
  std::atomic<uint64_t> used_ = 0;
};

}  // namespace embank
