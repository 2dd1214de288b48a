#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "server/workers/python_model.h"
#include "server/workers/worker_process.h"

namespace embank {

struct WorkerOptions {
  fs::path program;                  // Empty: embank-worker beside this program.
  std::vector<std::string> devices;  // Each gets workers of its own. None: "auto".
  std::vector<std::string> remotes;  // The addresses of workers that run on their own.
  int threads = 0;                   // Of each worker. 0: the devices share the available CPUs.
  uint64_t memory = 0;               // Of each worker, on its device. 0: no limit.
  uint64_t gpu_memory = 0;           // The same, but only on a GPU.
  int max_loaded = 0;                // On each device. 0: any number of models.
  absl::Duration idle_timeout = absl::Seconds(60);
  absl::Duration timeout = absl::Minutes(10);  // For a start, a load or a batch. Then it has hung.
};

// Starts workers, and counts them. Each runs for as long as someone holds it. Thread-safe.
class WorkerStarter {
 public:
  using Process = absl::StatusOr<std::shared_ptr<WorkerProcess>>;

  // `socket_folder` must be private.
  WorkerStarter(WorkerOptions options, fs::path socket_folder, Credentials for_remotes = {});

  // This host's devices, and then the remote workers' addresses. A device is an index into this.
  const std::vector<std::string>& devices() const { return devices_; }
  bool IsRemote(size_t device) const { return device >= options_.devices.size(); }
  // Remote workers run no Python; and with them, this host runs native models only if asked to.
  std::vector<size_t> DevicesFor(const ModelDescription& model) const;

  // All native models share one for each device.
  Process Native(size_t device, const IsCancelled& cancelled);
  // A new one.
  Process Python(const PythonSource& source, size_t device, const IsCancelled& cancelled);

  absl::StatusOr<std::shared_ptr<Worker>> Remote(size_t device, const IsCancelled& cancelled) const;

  // Tells those who wait for a worker with no caller to ask that the daemon is stopping.
  void MarkStopping() { is_stopping_ = true; }
  bool is_stopping() const { return is_stopping_; }

  const WorkerOptions& options() const { return options_; }
  int64_t starts() const { return starts_; }
  // Of those that are running.
  std::set<pid_t> Pids() const;

 private:
  struct NativeWorker {
    absl::Mutex mutex;  // Held while it starts.
    std::weak_ptr<WorkerProcess> process ABSL_GUARDED_BY(mutex);
  };

  Process Start(CommandLine command, const std::string& device, const IsCancelled& cancelled);
  // The lowest free one, so that what a killed daemon left is used again.
  int TakeSocketNumber();

  const bool has_only_remotes_;
  WorkerOptions options_;
  std::vector<std::string> devices_;
  const fs::path socket_folder_;
  const Credentials for_remotes_;
  std::atomic<int64_t> starts_ = 0;
  std::atomic<bool> is_stopping_ = false;
  std::deque<NativeWorker> native_;

  mutable absl::Mutex mutex_;
  std::set<int> socket_numbers_ ABSL_GUARDED_BY(mutex_);  // Of the workers that are starting.
  std::set<pid_t> pids_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace embank
