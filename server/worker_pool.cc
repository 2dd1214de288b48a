#include "server/worker_pool.h"

#include <utility>

#include "server/model_queue.h"

namespace embank {

WorkerPool::WorkerPool(const Models& models, WorkerStarter& starter)
    : shared_{.models = models, .starter = starter, .turns = Turns(starter.options().max_loaded)} {}

WorkerPool::~WorkerPool() = default;

void WorkerPool::Submit(const ModelPtr& model, std::vector<Job> jobs) {
  const absl::MutexLock lock(mutex_);
  std::unique_ptr<ModelQueue>& queue = queues_[model->description.fingerprint];
  if (queue == nullptr) queue = std::make_unique<ModelQueue>(shared_);
  queue->Submit(model, std::move(jobs));
}

}  // namespace embank
