#pragma once

#include <atomic>
#include <cstddef>
#include <thread>

#include "absl/base/thread_annotations.h"
#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"
#include "embank/worker/v1/worker.grpc.pb.h"
#include "server/watchdog.h"
#include "server/workers/model_queue.h"
#include "server/workers/worker_pool.h"

namespace embank {

// The stream that feeds one model's jobs to one device's worker. It is opened at the first job,
// closed when idle or at the end of its turn, and opened again if the worker dies or hangs.
class Feeder {
 public:
  // `place` is one of the starter's, and `device` its number in the queue.
  Feeder(WorkerPool::Shared& shared, size_t place, ModelQueue& queue, size_t device);
  // Stops the queue, and fails the jobs that are left.
  ~Feeder();

 private:
  using Stream = grpc::ClientReaderWriter<worker::v1::EncodeRequest, worker::v1::EncodeResponse>;

  void Run();
  // From waiting for its turn until it is unloaded. UNAVAILABLE if the worker was lost.
  absl::Status RunSession(const ModelQueue::Wanted& wanted);
  absl::StatusOr<std::shared_ptr<Worker>> FindWorker(const ServedModel& model);
  absl::Status RunStream(const ServedModel& model, const worker::v1::EncodeRequest& load,
                         const Worker& worker, Turns::Turn& turn);
  void SendJobs(Stream& stream, Turns::Turn& turn);
  // Returns at the end of the stream, or with the device's error.
  absl::Status ReceiveResults(Stream& stream, Watchdog& hang);
  const std::string& device_name() const { return shared_.starter.places()[place_]; }

  WorkerPool::Shared& shared_;
  const size_t place_;
  ModelQueue& queue_;
  const size_t device_;

  std::atomic<bool> is_storing_ = false;  // A slow disk is not the worker's fault.

  absl::Mutex mutex_;
  grpc::ClientContext* call_ ABSL_GUARDED_BY(mutex_) = nullptr;
  std::jthread thread_;
};

}  // namespace embank
