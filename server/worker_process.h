#pragma once

#include <grpcpp/channel.h>
#include <sys/types.h>

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/file.h"
#include "server/byte_budget.h"

namespace embank {

struct WorkerCommand {
  std::vector<std::string> arguments;
  fs::path directory;  // Empty: this process's.
};

// A running worker, which ends with this object and also with this process. Thread-safe.
class WorkerProcess {
 public:
  // Returns once the worker is connected. `socket` exists only until then.
  static absl::StatusOr<std::unique_ptr<WorkerProcess>> Start(WorkerCommand command,
                                                              const fs::path& socket,
                                                              const IsCancelled& cancelled);

  WorkerProcess(const WorkerProcess&) = delete;
  WorkerProcess& operator=(const WorkerProcess&) = delete;
  ~WorkerProcess();

  pid_t pid() const { return pid_; }
  const std::shared_ptr<grpc::Channel>& channel() const { return channel_; }

  bool IsRunning() const;

  // Waits for it to exit, kills it otherwise, and says how it ended.
  std::string End(absl::Duration patience = absl::Seconds(2)) const;

 private:
  WorkerProcess(pid_t pid, Fd lifeline) : pid_(pid), lifeline_(std::move(lifeline)) {}

  const pid_t pid_;
  Fd lifeline_;  // Its standard input.
  std::shared_ptr<grpc::Channel> channel_;
};

}  // namespace embank
