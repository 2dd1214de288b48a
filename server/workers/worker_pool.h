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
#include "server/workers/load_permits.h"
#include "server/workers/model_queue.h"
#include "server/workers/worker_starter.h"

namespace embank {

// Has jobs computed, stores their entries, and completes their flights. A model is loaded only
// while it has had jobs lately. Thread-safe.
class WorkerPool {
 public:
  // What the streams share.
  struct Shared {
    Store& store;
    Flights& flights;
    const Models& models;
    WorkerStarter& starter;
    std::deque<LoadPermits> permits;  // One for each of the starter's devices.
    Health health;                    // Of the devices.
    std::atomic<int64_t> loads = 0;
    std::atomic<int64_t> tokens = 0;
    std::atomic<int64_t> computed = 0;
  };

  WorkerPool(Store& store, Flights& flights, const Models& models, WorkerStarter& starter);
  // Fails the jobs that are left, and stops the workers.
  ~WorkerPool();

  void Submit(const ModelPtr& model, std::vector<Job> jobs);

  const WorkerStarter& starter() const { return shared_.starter; }
  Health& health() { return shared_.health; }
  const Health& health() const { return shared_.health; }
  int64_t model_loads() const { return shared_.loads; }
  int64_t tokens() const { return shared_.tokens; }
  int64_t computed() const { return shared_.computed; }
  int64_t QueuedJobs() const;

 private:
  struct ModelStreams;

  Shared shared_;
  mutable absl::Mutex mutex_;
  std::map<std::string, std::unique_ptr<ModelStreams>> by_fingerprint_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace embank
