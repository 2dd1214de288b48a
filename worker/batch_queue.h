#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <utility>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/functional/function_ref.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "encoder/runner.h"
#include "encoder/tokens/prepare.h"

namespace embank {

struct JobBatch {
  std::vector<uint64_t> ids;
  std::vector<PreparedInput> inputs;
  size_t cost = 0;  // As a TokenTally counts.
  absl::Time taken_at;
};

// Gathers tokenized jobs, whoever sent them, into batches of about `batching.tokens`. The credit
// that the worker grants bounds it. Thread-safe.
class BatchQueue {
 public:
  explicit BatchQueue(const Batching& batching) : batching_(batching) {}

  void Push(JobBatch jobs);
  void Close();

  // Waits for a job, and for a model that streams also until no more are coming in. A job past the
  // budget runs alone. Returns no jobs once the queue is closed and empty.
  JobBatch Take(absl::FunctionRef<void()> before_waiting);

 private:
  const Batching batching_;
  absl::Mutex mutex_;
  std::deque<std::pair<uint64_t, PreparedInput>> jobs_ ABSL_GUARDED_BY(mutex_);
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace embank
