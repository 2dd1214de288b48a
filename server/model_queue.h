#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <thread>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "embank/worker/v1/worker.grpc.pb.h"
#include "server/job.h"
#include "server/models.h"
#include "server/worker_pool.h"

namespace embank {

// One model's jobs, and the stream that feeds them to a worker. The stream is opened at the first
// job, closed when idle or at the end of its turn, and opened again if the worker dies.
// Thread-safe.
class ModelQueue {
 public:
  explicit ModelQueue(WorkerPool::Shared& shared);
  // Fails the jobs that are left.
  ~ModelQueue();

  void Submit(ModelPtr model, std::vector<Job> jobs);

 private:
  using Stream = grpc::ClientReaderWriter<worker::v1::EncodeRequest, worker::v1::EncodeResponse>;

  struct Pending {
    Job job;
    int workers_lost = 0;  // How many died while they had it.
    size_t bytes = 0;
  };

  void Run();
  ModelPtr AwaitJobs();
  // From waiting for its turn until it is unloaded. UNAVAILABLE if the worker was lost.
  absl::Status RunSession(const ServedModel& model);
  absl::Status RunStream(const ServedModel& model, const worker::v1::EncodeRequest& load,
                         const WorkerProcess& process, Turns::Turn& turn);
  void SendJobs(Stream& stream, size_t credit, Turns::Turn& turn);
  // False when it is time to close the stream.
  bool AwaitSendable(size_t credit, Turns::Turn& turn) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool CanSend(size_t credit) const ABSL_SHARED_LOCKS_REQUIRED(mutex_);
  void ReceiveResults(Stream& stream);
  // Returns the jobs that will not be tried again.
  std::vector<Job> Recover(const absl::Status& failure);

  WorkerPool::Shared& shared_;

  absl::Mutex mutex_;
  ModelPtr model_ ABSL_GUARDED_BY(mutex_);
  std::deque<Pending> waiting_ ABSL_GUARDED_BY(mutex_);
  std::map<uint64_t, Pending> sent_ ABSL_GUARDED_BY(mutex_);
  size_t sent_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t next_id_ ABSL_GUARDED_BY(mutex_) = 1;
  int losses_in_a_row_ ABSL_GUARDED_BY(mutex_) = 0;
  grpc::ClientContext* call_ ABSL_GUARDED_BY(mutex_) = nullptr;
  bool stream_ended_ ABSL_GUARDED_BY(mutex_) = false;
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::jthread thread_;
};

}  // namespace embank
