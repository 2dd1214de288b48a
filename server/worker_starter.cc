#include "server/worker_starter.h"

#include <algorithm>
#include <utility>

#include "base/cpu_count.h"
#include "base/log.h"
#include "base/status.h"
#include "proto/frames.h"

namespace embank {

WorkerStarter::Worker WorkerStarter::Native(size_t device, const IsCancelled& cancelled) {
  const absl::MutexLock lock(start_mutex_);
  if (std::shared_ptr worker = native_[device].lock(); worker != nullptr && worker->IsRunning())
    return worker;
  Worker started = Start({.arguments = {options_.program}}, device, cancelled);
  if (started.ok()) native_[device] = *started;
  return started;
}

WorkerStarter::Worker WorkerStarter::Python(const PythonSource& source, size_t device,
                                            const IsCancelled& cancelled) {
  const absl::MutexLock lock(start_mutex_);
  Worker started = Start(
      {.arguments = {source.interpreter, "-m", "embank.worker"}, .directory = source.directory},
      device, cancelled);
  if (!absl::IsInternal(started.status())) return started;
  return absl::FailedPreconditionError(absl::StrCat(
      started.status().message(), " Does ", source.interpreter, " have the embank package?"));
}

WorkerStarter::Worker WorkerStarter::Start(WorkerCommand command, size_t device,
                                           const IsCancelled& cancelled) {
  const auto add = [&command](const std::string& flag, const auto& value) {
    command.arguments.insert(command.arguments.end(), {flag, absl::StrCat(value)});
  };
  const int share = std::max<int>(AvailableCpus() / options_.devices.size(), 1);
  add("--listen", GrpcTarget("unix:" + socket_.string()));
  add("--device", options_.devices[device]);
  add("--threads", options_.threads > 0 ? options_.threads : share);
  if (options_.gpu_memory > 0) add("--gpu-memory", options_.gpu_memory);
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
