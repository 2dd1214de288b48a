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

// Sends one model's jobs to one device's worker, and stores the results. It is opened at the first
// job, closed when idle or to yield its permit, and opened again if the worker dies or hangs.
class WorkerStream {
 public:
  // `device` is one of the starter's, and `index` this stream's number in the queue.
  WorkerStream(WorkerPool::Shared& shared, size_t device, ModelQueue& queue, size_t index);
  // Stops the queue, and fails the jobs that are left.
  ~WorkerStream();

 private:
  using Stream = grpc::ClientReaderWriter<worker::v1::EncodeRequest, worker::v1::EncodeResponse>;

  void Run();
  // From waiting for its permit until it is unloaded. UNAVAILABLE if the worker was lost.
  absl::Status RunSession(const ModelQueue::LoadRequest& wanted);
  absl::StatusOr<std::shared_ptr<Worker>> FindWorker(const ServedModel& model);
  absl::Status RunStream(const ServedModel& model, const worker::v1::EncodeRequest& load,
                         const Worker& worker, LoadPermits::Permit& permit);
  void SendJobs(Stream& stream, LoadPermits::Permit& permit);
  // Returns at the end of the stream, or with the device's error.
  absl::Status ReceiveResults(Stream& stream, Watchdog& watchdog);
  const std::string& device_name() const { return shared_.starter.devices()[device_]; }

  WorkerPool::Shared& shared_;
  const size_t device_;
  ModelQueue& queue_;
  const size_t index_;

  std::atomic<int> storing_ = 0;  // Threads that do so. A slow disk is not the worker's fault.

  absl::Mutex mutex_;
  grpc::ClientContext* call_ ABSL_GUARDED_BY(mutex_) = nullptr;
  std::jthread thread_;
};

}  // namespace embank
