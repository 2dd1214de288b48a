#include "worker/batch_queue.h"

#include <algorithm>

#include "absl/time/clock.h"
#include "encoder/tokens/shared_prefix.h"

namespace embank {

void BatchQueue::Push(JobBatch jobs) {
  const absl::MutexLock lock(mutex_);
  for (size_t i = 0; i < jobs.ids.size(); ++i)
    jobs_.emplace_back(jobs.ids[i], std::move(jobs.inputs[i]));
}

void BatchQueue::Close() {
  const absl::MutexLock lock(mutex_);
  closed_ = true;
}

JobBatch BatchQueue::Take(absl::FunctionRef<void()> before_waiting) {
  const auto ready = [this]()
                         ABSL_SHARED_LOCKS_REQUIRED(mutex_) { return closed_ || !jobs_.empty(); };
  const absl::MutexLock lock(mutex_);
  if (jobs_.empty()) {
    mutex_.unlock();
    before_waiting();
    mutex_.lock();
  }
  mutex_.Await(absl::Condition(&ready));
  // The pages of one request arrive in a burst, and each batch costs a loading of all layers.
  constexpr absl::Duration kPause = absl::Milliseconds(30);
  for (size_t seen = 0; batching_.streams && jobs_.size() > seen;) {
    seen = jobs_.size();
    mutex_.AwaitWithTimeout(absl::Condition(&closed_), kPause);
  }
  JobBatch batch{.taken_at = absl::Now()};
  for (TokenTally tally; !jobs_.empty(); jobs_.pop_front()) {
    auto& [id, input] = jobs_.front();
    const bool may_share = batching_.shares_prefixes && !batch.inputs.empty();
    tally.Add(std::max<size_t>(input.TokenCount(), 1),
              may_share ? input.PrefixInCommon(batch.inputs.back()) : 0);
    if (tally.Cost() > batching_.tokens && !batch.ids.empty()) break;
    batch.cost = tally.Cost();
    batch.ids.push_back(id);
    batch.inputs.push_back(std::move(input));
  }
  return batch;
}

}  // namespace embank
