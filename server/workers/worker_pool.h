#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"
#include "server/core/health.h"
#include "server/core/models.h"
#include "server/workers/job.h"
#include "server/workers/turns.h"
#include "server/workers/worker_starter.h"

namespace embank {

// Gets jobs computed. A model is loaded only while it has had jobs lately. Thread-safe.
class WorkerPool {
 public:
  // What the feeders share.
  struct Shared {
    const Models& models;
    WorkerStarter& starter;
    std::deque<Turns> turns;  // One for each of the starter's places.
    Health health;            // Of the places.
    std::atomic<int64_t> loads = 0;
    std::atomic<int64_t> tokens = 0;
  };

  WorkerPool(const Models& models, WorkerStarter& starter);
  // Fails the jobs that are left, and stops the workers.
  ~WorkerPool();

  void Submit(const ModelPtr& model, std::vector<Job> jobs);

  const WorkerStarter& starter() const { return shared_.starter; }
  Health& health() { return shared_.health; }
  int64_t model_loads() const { return shared_.loads; }
  int64_t tokens() const { return shared_.tokens; }
  int64_t QueuedJobs() const;

 private:
  struct FedQueue;

  Shared shared_;
  mutable absl::Mutex mutex_;
  std::map<std::string, std::unique_ptr<FedQueue>> queues_
      ABSL_GUARDED_BY(mutex_);  // By fingerprint.
};

}  // namespace embank
