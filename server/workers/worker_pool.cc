#include "server/workers/worker_pool.h"

#include <utility>

#include "server/workers/worker_stream.h"

namespace embank {

struct WorkerPool::ModelStreams {
  ModelStreams(Shared& shared, const std::vector<size_t>& devices)
      : queue(devices.size(), shared.flights) {
    for (const size_t device : devices) streams.emplace_back(shared, device, queue, streams.size());
  }

  ModelQueue queue;
  std::deque<WorkerStream> streams;
};

WorkerPool::WorkerPool(Store& store, Flights& flights, const Models& models, WorkerStarter& starter)
    : shared_{.store = store, .flights = flights, .models = models, .starter = starter} {
  while (shared_.permits.size() < starter.devices().size())
    shared_.permits.emplace_back(starter.options().max_loaded);
}

WorkerPool::~WorkerPool() {
  // All first, since one model's stream may wait for another's.
  for (const auto& [fingerprint, each] : by_fingerprint_) each->queue.Stop();
}

int64_t WorkerPool::QueuedJobs() const {
  const absl::MutexLock lock(mutex_);
  int64_t jobs = 0;
  for (const auto& [fingerprint, each] : by_fingerprint_) jobs += each->queue.Size();
  return jobs;
}

void WorkerPool::Submit(const ModelPtr& model, std::vector<Job> jobs) {
  const absl::MutexLock lock(mutex_);
  std::unique_ptr<ModelStreams>& found = by_fingerprint_[model->description.fingerprint];
  if (found == nullptr)
    found = std::make_unique<ModelStreams>(shared_, shared_.starter.DevicesFor(model->description));
  found->queue.Submit(model, std::move(jobs));
}

}  // namespace embank
