#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock_interface.h"
#include "absl/time/time.h"
#include "embank/worker/v1/worker.pb.h"
#include "server/core/flights.h"
#include "server/core/request.h"

namespace embank {

// One input to compute under some views of one model. Its flights end exactly once: they are
// completed, or abandoned before the job is sent.
struct Job {
  Input input;
  absl::InlinedVector<std::shared_ptr<const BoundView>, 1> views;
  absl::InlinedVector<EntryKey, 1> keys;  // One for each view.
  uint64_t missed_at = 0;                 // As in NewEntry.
};

// One model's jobs: those that wait, and those that have been sent on each of its streams. It has a
// stream to each device's worker, and a job goes to the one that has the least to do. Thread-safe.
class ModelQueue {
 public:
  struct LoadRequest {
    ModelPtr model;
    Precision precision;
    // The next job may be what kills workers. If other models share the worker, they must leave it.
    bool is_exclusive = false;
  };

  struct Recovery {
    std::vector<Job> failed;    // They will not be tried again.
    bool is_unhealthy = false;  // Its workers keep dying, or it is left out for now.
  };

  ModelQueue(size_t streams, Flights& flights, absl::Clock& clock = absl::Clock::GetRealClock())
      : flights_(flights), clock_(clock), streams_(streams) {}

  void Submit(ModelPtr model, std::vector<Job> jobs);

  // The jobs that wait, and those that are sent.
  size_t Size() const;

  // Ends every wait, now and later.
  void Stop();
  bool IsStopped() const;

  // Waits for a job that no open stream has room for; or, some time after this one has failed,
  // for any job. After a lost worker, it pauses first. Nothing once stopped.
  std::optional<LoadRequest> AwaitJobs(size_t stream);

  // A stream is open from the first of these calls to the second. The second returns
  // whether it was open.
  void Open(size_t stream, size_t credit_bytes);
  bool Close(size_t stream);

  // Waits for jobs to send. Nothing once the stream is closed, or once `should_end` says so. That
  // is told for how long the stream has had nothing to do, if it has nothing.
  std::optional<worker::v1::EncodeRequest> TakeRequest(
      size_t stream, absl::FunctionRef<bool(std::optional<absl::Duration> idle_for)> should_end);

  // The job of each result, unless it has been answered before.
  std::vector<std::optional<Job>> TakeAnswered(size_t stream,
                                               const worker::v1::EncodeResponse& response);
  bool HasUnanswered(size_t stream) const;
  // The same, and also while its stream is being opened or closed.
  bool AwaitsWorker(size_t stream) const;

  // For after a stream has failed: with UNAVAILABLE if its worker was lost. The waiting jobs fail
  // only once every stream is given up.
  Recovery Recover(size_t stream, const absl::Status& failure);

 private:
  struct Pending {
    Job job;
    int workers_lost = 0;  // How many died while they had it.
    size_t bytes = 0;
  };

  struct StreamState {
    std::optional<size_t> credit;  // While the stream is open.
    std::map<uint64_t, Pending> sent;
    size_t sent_bytes = 0;
    // Of the jobs that were answered in the last short period, and in the one that has begun.
    size_t recent_bytes = 0;
    size_t period_bytes = 0;
    absl::Time period_start;
    bool has_own_worker = false;
    int losses_in_a_row = 0;  // That no input is to blame for.
    int failed_jobs_in_a_row = 0;
    absl::Time paused_until;
    std::optional<absl::Time> retry_at;  // While it is given up.

    // A quick worker gets more than its credit, or it would wait for each round trip.
    size_t Allowance() const { return std::max(credit.value_or(0), recent_bytes); }
  };

  bool HasRoomForNext(const StreamState& state) const ABSL_SHARED_LOCKS_REQUIRED(mutex_);
  bool WantsMessage(const StreamState& state) const ABSL_SHARED_LOCKS_REQUIRED(mutex_);
  bool GetsNext(const StreamState& state) const ABSL_SHARED_LOCKS_REQUIRED(mutex_);
  worker::v1::EncodeRequest BuildRequest(StreamState& state) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Flights& flights_;
  absl::Clock& clock_;
  mutable absl::Mutex mutex_;
  ModelPtr model_ ABSL_GUARDED_BY(mutex_);
  std::deque<Pending> waiting_ ABSL_GUARDED_BY(mutex_);
  std::vector<StreamState> streams_ ABSL_GUARDED_BY(mutex_);
  // The bytes of input that may be submitted before unwanted jobs are looked for.
  int64_t bytes_until_sweep_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t next_id_ ABSL_GUARDED_BY(mutex_) = 1;
  bool is_stopped_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace embank
