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
#include "server/turns.h"
#include "server/worker_starter.h"

namespace embank {

class ModelQueue;

// Gets jobs computed. A model is loaded only while it has had jobs lately. Thread-safe.
class WorkerPool {
 public:
  // What the models' queues share.
  struct Shared {
    const Models& models;
    WorkerStarter& starter;
    Turns turns;
    std::atomic<int64_t> loads = 0;
  };

  WorkerPool(const Models& models, WorkerStarter& starter);
  // Fails the jobs that are left, and stops the workers.
  ~WorkerPool();

  void Submit(const ModelPtr& model, std::vector<Job> jobs);

  const WorkerStarter& starter() const { return shared_.starter; }
  int64_t model_loads() const { return shared_.loads; }

 private:
  Shared shared_;
  absl::Mutex mutex_;
  std::map<std::string, std::unique_ptr<ModelQueue>> queues_
      ABSL_GUARDED_BY(mutex_);  // By fingerprint.
};

}  // namespace embank
