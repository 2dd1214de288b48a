#include "server/worker_pool.h"

#include <utility>

#include "server/feeder.h"
#include "server/model_queue.h"

namespace embank {

struct WorkerPool::FedQueue {
  explicit FedQueue(Shared& shared) : queue(shared.turns.size()) {
    for (size_t device = 0; device < shared.turns.size(); ++device)
      feeders.emplace_back(shared, queue, device);
  }

  ModelQueue queue;
  std::deque<Feeder> feeders;
};

WorkerPool::WorkerPool(const Models& models, WorkerStarter& starter)
    : shared_{.models = models, .starter = starter} {
  while (shared_.turns.size() < starter.options().devices.size())
    shared_.turns.emplace_back(starter.options().max_loaded);
}

WorkerPool::~WorkerPool() = default;

void WorkerPool::Submit(const ModelPtr& model, std::vector<Job> jobs) {
  const absl::MutexLock lock(mutex_);
  std::unique_ptr<FedQueue>& fed = queues_[model->description.fingerprint];
  if (fed == nullptr) fed = std::make_unique<FedQueue>(shared_);
  fed->queue.Submit(model, std::move(jobs));
}

}  // namespace embank
