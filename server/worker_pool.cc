#include "server/worker_pool.h"

#include <functional>
#include <utility>

#include "base/log.h"
#include "base/status.h"
#include "server/model_queue.h"

namespace embank {

WorkerPool::WorkerPool(const Models& models, WorkerOptions options, fs::path socket)
    : models_(models), options_(std::move(options)), socket_(std::move(socket)) {}

WorkerPool::~WorkerPool() = default;

void WorkerPool::Submit(const ModelPtr& model, std::vector<Job> jobs) {
  const absl::MutexLock lock(queues_mutex_);
  std::unique_ptr<ModelQueue>& queue = queues_[model->description.fingerprint];
  if (queue == nullptr) {
    queue = std::make_unique<ModelQueue>(models_, std::bind_front(&WorkerPool::RunningWorker, this),
                                         options_.idle_timeout);
  }
  queue->Submit(model, std::move(jobs));
}

absl::StatusOr<std::shared_ptr<WorkerProcess>> WorkerPool::RunningWorker(
    const IsCancelled& cancelled) {
  const absl::MutexLock lock(worker_mutex_);
  if (std::shared_ptr worker = worker_.lock(); worker != nullptr && worker->IsRunning())
    return worker;

  EMBANK_ASSIGN_OR_RETURN(std::unique_ptr started,
                          WorkerProcess::Start(options_, socket_, cancelled));
  worker_pid_ = started->pid();
  ++worker_starts_;
  LogInfo("started worker ", started->pid());
  std::shared_ptr<WorkerProcess> worker(started.release(), [this](const WorkerProcess* stopped) {
    int64_t pid = stopped->pid();
    delete stopped;
    LogInfo("stopped worker ", pid);
    worker_pid_.compare_exchange_strong(pid, 0);
  });
  worker_ = worker;
  return worker;
}

}  // namespace embank
