#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "server/python_model.h"
#include "server/worker_process.h"

namespace embank {

struct WorkerOptions {
  fs::path program;
  std::vector<std::string> devices = {"auto"};  // Each gets workers of its own.
  int threads = 0;          // Of each worker. 0: the devices share the available CPUs.
  uint64_t gpu_memory = 0;  // Of each worker. 0: no limit.
  int max_loaded = 0;       // On each device. 0: any number of models.
  absl::Duration idle_timeout = absl::Seconds(60);
};

// Starts workers, and counts them. Each runs for as long as someone holds it. Thread-safe.
class WorkerStarter {
 public:
  using Worker = absl::StatusOr<std::shared_ptr<WorkerProcess>>;

  // `socket` is a path in a private folder.
  WorkerStarter(WorkerOptions options, fs::path socket)
      : options_(std::move(options)),
        socket_(std::move(socket)),
        native_(options_.devices.size()) {}

  // All native models share one for each device.
  Worker Native(size_t device, const IsCancelled& cancelled);
  // A new one.
  Worker Python(const PythonSource& source, size_t device, const IsCancelled& cancelled);

  // Tells those who wait for a worker with no caller to ask that the daemon is stopping.
  void MarkStopping() { is_stopping_ = true; }
  bool is_stopping() const { return is_stopping_; }

  const WorkerOptions& options() const { return options_; }
  int64_t starts() const { return starts_; }
  // 0 if none is running.
  int64_t AnyPid() const;

 private:
  Worker Start(WorkerCommand command, size_t device, const IsCancelled& cancelled)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(start_mutex_);

  const WorkerOptions options_;
  const fs::path socket_;
  std::atomic<int64_t> starts_ = 0;
  std::atomic<bool> is_stopping_ = false;

  absl::Mutex start_mutex_;  // One at a time has the socket.
  std::vector<std::weak_ptr<WorkerProcess>> native_ ABSL_GUARDED_BY(start_mutex_);

  mutable absl::Mutex pids_mutex_;
  std::set<pid_t> pids_ ABSL_GUARDED_BY(pids_mutex_);
};

}  // namespace embank
