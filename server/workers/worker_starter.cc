#include "server/workers/worker_starter.h"

#include <algorithm>
#include <system_error>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "base/status.h"
#include "base/system/log.h"
#include "base/system/nvidia.h"
#include "base/system/resources.h"
#include "net/address.h"

namespace embank {
namespace {

fs::path WorkerBesideThisProgram() {
  std::error_code error;
  const fs::path program =
      fs::read_symlink("/proc/self/exe", error).replace_filename("embank-worker");
  return IsFile(program) ? program : program.filename();
}

}  // namespace

WorkerStarter::WorkerStarter(WorkerOptions options, fs::path socket_folder, Credentials for_remotes)
    : has_only_remotes_(options.devices.empty() && !options.remotes.empty()),
      options_(std::move(options)),
      socket_folder_(std::move(socket_folder)),
      for_remotes_(std::move(for_remotes)) {
  if (options_.program.empty()) options_.program = WorkerBesideThisProgram();
  if (options_.devices.empty()) options_.devices = {"auto"};
  native_.resize(options_.devices.size());
  devices_ = options_.devices;
  devices_.insert(devices_.end(), options_.remotes.begin(), options_.remotes.end());
}

std::vector<size_t> WorkerStarter::DevicesFor(const ModelDescription& model) const {
  std::vector<size_t> devices;
  for (size_t device = 0; device < devices_.size(); ++device) {
    if (model.worker == kPythonWorker ? !IsRemote(device) : IsRemote(device) || !has_only_remotes_)
      devices.push_back(device);
  }
  return devices;
}

WorkerStarter::Process WorkerStarter::Native(size_t device, const IsCancelled& cancelled) {
  NativeWorker& native = native_[device];
  const absl::MutexLock lock(native.mutex);
  if (std::shared_ptr worker = native.process.lock(); worker != nullptr && worker->IsRunning())
    return worker;
  Process started = Start({{options_.program}}, options_.devices[device], cancelled);
  if (started.ok()) native.process = *started;
  return started;
}

WorkerStarter::Process WorkerStarter::Python(const PythonSource& source, size_t device,
                                             const IsCancelled& cancelled) {
  // Left to itself, torch would pass over a card that it can't use.
  const std::string& name = options_.devices[device];
  Process started = Start(
      {.arguments = {source.interpreter, "-m", "embank.worker"}, .directory = source.directory},
      name == "auto" && ExpectsGpu() ? "cuda" : name, cancelled);
  if (!absl::IsUnavailable(started.status())) return started;
  return absl::UnavailableError(absl::StrCat(started.status().message(), " Does ",
                                             source.interpreter, " have the embank package?"));
}

absl::StatusOr<std::shared_ptr<Worker>> WorkerStarter::Remote(size_t device,
                                                              const IsCancelled& cancelled) const {
  return ConnectToWorker(devices_[device], for_remotes_, cancelled);
}

int WorkerStarter::TakeSocketNumber() {
  const absl::MutexLock lock(mutex_);
  int number = 0;
  while (!socket_numbers_.insert(number).second) ++number;
  return number;
}

WorkerStarter::Process WorkerStarter::Start(CommandLine command, const std::string& device,
                                            const IsCancelled& cancelled) {
  const int number = TakeSocketNumber();
  const absl::Cleanup free_number = [this, number] {
    const absl::MutexLock lock(mutex_);
    socket_numbers_.erase(number);
  };
  const fs::path socket = socket_folder_ / absl::StrCat("worker", number, ".sock");
  const auto add = [&command](const std::string& flag, const auto& value) {
    command.arguments.insert(command.arguments.end(), {flag, absl::StrCat(value)});
  };
  const int share = std::max<int>(AvailableCpus() / options_.devices.size(), 1);
  add("--listen", GrpcTarget("unix:" + socket.string()));
  add("--device", device);
  add("--threads", options_.threads > 0 ? options_.threads : share);
  if (options_.memory > 0) add("--memory", options_.memory);
  if (options_.gpu_memory > 0) add("--gpu-memory", options_.gpu_memory);
  EMBANK_ASSIGN_OR_RETURN(
      std::unique_ptr started,
      WorkerProcess::Start(std::move(command), socket, options_.timeout, cancelled));
  ++starts_;
  LogInfo("started worker ", started->pid());
  const absl::MutexLock lock(mutex_);
  pids_.insert(started->pid());
  return std::shared_ptr<WorkerProcess>(started.release(), [this](const WorkerProcess* stopped) {
    const pid_t pid = stopped->pid();
    delete stopped;
    LogInfo("stopped worker ", pid);
    const absl::MutexLock stopped_lock(mutex_);
    pids_.erase(pid);
  });
}

std::set<pid_t> WorkerStarter::Pids() const {
  const absl::MutexLock lock(mutex_);
  return pids_;
}

}  // namespace embank
