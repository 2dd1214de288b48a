#pragma once

#include <sys/types.h>

#include <atomic>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/system/process.h"
#include "server/workers/worker.h"

namespace embank {

// A running worker, which ends with this object and also with this process. Thread-safe.
class WorkerProcess final : public Worker {
 public:
  // Returns once the worker is connected. `socket` exists only until then. UNAVAILABLE if it exits
  // first, or takes longer than `timeout`.
  static absl::StatusOr<std::unique_ptr<WorkerProcess>> Start(CommandLine command,
                                                              const fs::path& socket,
                                                              absl::Duration timeout,
                                                              const IsCancelled& cancelled);

  WorkerProcess(const WorkerProcess&) = delete;
  WorkerProcess& operator=(const WorkerProcess&) = delete;
  ~WorkerProcess() override;

  pid_t pid() const { return pid_; }

  bool IsRunning() const;

  // Logs a worker that has failed by itself, or has let `timeout` run out.
  std::string End(absl::Duration timeout) const override;

 private:
  WorkerProcess(pid_t pid, Fd input, Fd stdin_write);

  const pid_t pid_;
  // The two ends of its standard input.
  Fd stdin_read_;
  Fd stdin_write_;
  mutable std::atomic<bool> is_end_explained_ = false;  // So it is logged once at most.
};

}  // namespace embank
