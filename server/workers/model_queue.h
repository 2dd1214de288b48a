#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "embank/worker/v1/worker.pb.h"
#include "server/core/models.h"
#include "server/workers/job.h"

namespace embank {

// One model's jobs: those that wait, and those that each device's worker has. A job goes to the
// device that has the least to do. Thread-safe.
class ModelQueue {
 public:
  struct Wanted {
    ModelPtr model;
    Precision precision;
    // The next job may be what kills workers. If other models share the worker, they must leave it.
    bool is_alone = false;
  };

  struct Recovery {
    std::vector<Job> failed;    // They will not be tried again.
    bool is_unhealthy = false;  // Its workers keep dying, or it is left out for now.
  };

  explicit ModelQueue(size_t devices) : shares_(devices) {}

  void Submit(ModelPtr model, std::vector<Job> jobs);

  // The jobs that wait, and those that are sent.
  size_t Size() const;

  // Ends every wait, now and later.
  void Stop();
  bool IsStopped() const;

  // Waits for a job that no open stream has room for; or, some time after the device has failed,
  // for any job. After a lost worker, it pauses first. Nothing once stopped.
  std::optional<Wanted> AwaitJobs(size_t device);

  // A device's stream is open from the first of these calls to the second. The second returns
  // whether it was open.
  void Open(size_t device, size_t credit_bytes);
  bool Close(size_t device);

  // Waits for jobs to send. Nothing once the stream is closed, or once `should_end` says so. That
  // is told for how long the stream has had nothing to do, if it has nothing.
  std::optional<worker::v1::EncodeRequest> Take(
      size_t device, absl::FunctionRef<bool(std::optional<absl::Duration> idle_for)> should_end);

  // For when its result has come.
  std::optional<Job> Claim(size_t device, uint64_t id);
  bool HasUnanswered(size_t device) const;
  // The same, and also while its stream is being opened or closed.
  bool OwesAnswer(size_t device) const;

  // For after a stream has failed: with UNAVAILABLE if its worker was lost. The waiting jobs fail
  // only once every device is given up.
  Recovery Recover(size_t device, const absl::Status& failure);

 private:
  struct Pending {
    Job job;
    int workers_lost = 0;  // How many died while they had it.
    size_t bytes = 0;
  };

  struct Share {
    std::optional<size_t> credit;  // While the stream is open.
    std::map<uint64_t, Pending> sent;
    size_t sent_bytes = 0;
    bool has_own_worker = false;
    int losses_in_a_row = 0;  // That no input is to blame for.
    int culprits_in_a_row = 0;
    absl::Time paused_until;
    std::optional<absl::Time> retry_at;  // While it is given up.
  };

  bool HasRoomForNext(const Share& share) const ABSL_SHARED_LOCKS_REQUIRED(mutex_);
  bool GetsNext(const Share& share) const ABSL_SHARED_LOCKS_REQUIRED(mutex_);
  worker::v1::EncodeRequest Send(Share& share) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  mutable absl::Mutex mutex_;
  ModelPtr model_ ABSL_GUARDED_BY(mutex_);
  std::deque<Pending> waiting_ ABSL_GUARDED_BY(mutex_);
  std::vector<Share> shares_ ABSL_GUARDED_BY(mutex_);
  uint64_t next_id_ ABSL_GUARDED_BY(mutex_) = 1;
  bool is_stopped_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace embank
