// What cpp-httplib leaves undone about its connections.

#pragma once

#include <cstddef>
#include <functional>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"

namespace embank {

// Gives each connection a thread at once, or none. The library's own pool lets one wait behind
// another that is idle. Thread-safe.
class ConnectionThreads {
 public:
  explicit ConnectionThreads(size_t most) : most_(most) {}

  bool Start(std::function<void()> serve);
  void AwaitAll();

 private:
  const size_t most_;
  absl::Mutex mutex_;
  size_t running_ ABSL_GUARDED_BY(mutex_) = 0;
};

// Shuts down every connection that this process has accepted on `port`, since the library does not
// tell which they are.
void CutConnections(int port);

}  // namespace embank
