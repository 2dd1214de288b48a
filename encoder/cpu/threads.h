// The worker's threads. While there are batches for all, each thread runs one alone, and waits for
// no other. A thread without a batch helps with the others'.

#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>

#include "absl/functional/function_ref.h"

namespace embank {

// While it lives, it also bounds the threads that help with any other ParallelFor. Thread-safe.
class ComputeThreads {
 public:
  explicit ComputeThreads(int count);
  ~ComputeThreads();

  // Runs `work` on one of the threads, in order of arrival, and passes on what it throws.
  void Run(absl::FunctionRef<void()> work);

 private:
  struct Arena;

  std::unique_ptr<Arena> arena_;
};

// Calls `body` for each index below `count`: on this thread in rising order, unless others are
// idle.
void ParallelFor(int64_t count, absl::FunctionRef<void(int64_t)> body);

// The same for a body that is too quick to be shared out one index at a time.
template <typename Body>
void ParallelForRows(int64_t count, const Body& body) {
  constexpr int64_t kRows = 32;
  ParallelFor((count + kRows - 1) / kRows, [&](int64_t part) {
    for (int64_t row = part * kRows; row < std::min((part + 1) * kRows, count); ++row) body(row);
  });
}

}  // namespace embank
