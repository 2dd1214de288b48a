#include "server/workers/worker_pool.h"

#include <utility>

#include "server/workers/feeder.h"
#include "server/workers/model_queue.h"

namespace embank {

struct WorkerPool::FedQueue {
  FedQueue(Shared& shared, const std::vector<size_t>& places) : queue(places.size()) {
    for (const size_t place : places) feeders.emplace_back(shared, place, queue, feeders.size());
  }

  ModelQueue queue;
  std::deque<Feeder> feeders;
};

WorkerPool::WorkerPool(const Models& models, WorkerStarter& starter)
    : shared_{.models = models, .starter = starter} {
  while (shared_.turns.size() < starter.places().size())
    shared_.turns.emplace_back(starter.options().max_loaded);
}

WorkerPool::~WorkerPool() {
  // All first, since one model's feeder may wait for another's.
  for (const auto& [fingerprint, fed] : queues_) fed->queue.Stop();
}

int64_t WorkerPool::QueuedJobs() const {
  const absl::MutexLock lock(mutex_);
  int64_t jobs = 0;
  for (const auto& [fingerprint, fed] : queues_) jobs += fed->queue.Size();
  return jobs;
}

void WorkerPool::Submit(const ModelPtr& model, std::vector<Job> jobs) {
  const absl::MutexLock lock(mutex_);
  std::unique_ptr<FedQueue>& fed = queues_[model->description.fingerprint];
  if (fed == nullptr)
    fed = std::make_unique<FedQueue>(shared_, shared_.starter.PlacesFor(model->description));
  fed->queue.Submit(model, std::move(jobs));
}

}  // namespace embank
