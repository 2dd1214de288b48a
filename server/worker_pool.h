#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"
#include "server/job.h"
#include "server/models.h"
#include "server/worker_process.h"

namespace embank {

class ModelQueue;

// Gets jobs computed. The worker runs only while some model has had jobs lately. Thread-safe.
class WorkerPool {
 public:
  // `socket` is a path in a private folder.
  WorkerPool(const Models& models, WorkerOptions options, fs::path socket);
  // Fails the jobs that are left, and stops the worker.
  ~WorkerPool();

  void Submit(const ModelPtr& model, std::vector<Job> jobs);

  int64_t worker_pid() const { return worker_pid_; }
  int64_t worker_starts() const { return worker_starts_; }

 private:
  absl::StatusOr<std::shared_ptr<WorkerProcess>> RunningWorker(const IsCancelled& cancelled);

  const Models& models_;
  const WorkerOptions options_;
  const fs::path socket_;
  std::atomic<int64_t> worker_pid_ = 0;
  std::atomic<int64_t> worker_starts_ = 0;

  absl::Mutex worker_mutex_;
  std::weak_ptr<WorkerProcess> worker_ ABSL_GUARDED_BY(worker_mutex_);  // Busy queues own it.

  absl::Mutex queues_mutex_;
  // By fingerprint.
  std::map<std::string, std::unique_ptr<ModelQueue>> queues_ ABSL_GUARDED_BY(queues_mutex_);
};

}  // namespace embank
