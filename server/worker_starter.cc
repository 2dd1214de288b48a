#include "server/worker_starter.h"

#include <utility>

#include "base/log.h"
#include "base/status.h"
#include "proto/frames.h"

namespace embank {

WorkerStarter::Worker WorkerStarter::Native(const IsCancelled& cancelled) {
  const absl::MutexLock lock(start_mutex_);
  if (std::shared_ptr worker = native_.lock(); worker != nullptr && worker->IsRunning())
    return worker;
  Worker started = Start({.arguments = {options_.program}}, cancelled);
  if (started.ok()) native_ = *started;
  return started;
}

WorkerStarter::Worker WorkerStarter::Python(const PythonSource& source,
                                            const IsCancelled& cancelled) {
  const absl::MutexLock lock(start_mutex_);
  Worker started = Start(
      {.arguments = {source.interpreter, "-m", "embank.worker"}, .directory = source.directory},
      cancelled);
  if (!absl::IsInternal(started.status())) return started;
  return absl::FailedPreconditionError(absl::StrCat(
      started.status().message(), " Does ", source.interpreter, " have the embank package?"));
}

WorkerStarter::Worker WorkerStarter::Start(WorkerCommand command, const IsCancelled& cancelled) {
  command.arguments.insert(
      command.arguments.end(),
      {"--listen", GrpcTarget("unix:" + socket_.string()), "--device", options_.device});
  if (options_.threads > 0) {
    command.arguments.insert(command.arguments.end(),
                             {"--threads", absl::StrCat(options_.threads)});
  }
  EMBANK_ASSIGN_OR_RETURN(std::unique_ptr started,
                          WorkerProcess::Start(std::move(command), socket_, cancelled));
  ++starts_;
  LogInfo("started worker ", started->pid());
  const absl::MutexLock lock(pids_mutex_);
  pids_.insert(started->pid());
  return std::shared_ptr<WorkerProcess>(started.release(), [this](const WorkerProcess* stopped) {
    const pid_t pid = stopped->pid();
    delete stopped;
    LogInfo("stopped worker ", pid);
    const absl::MutexLock stopped_lock(pids_mutex_);
    pids_.erase(pid);
  });
}

int64_t WorkerStarter::AnyPid() const {
  const absl::MutexLock lock(pids_mutex_);
  return pids_.empty() ? 0 : *pids_.begin();
}

}  // namespace embank
