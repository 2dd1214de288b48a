#include "server/workers/device_check.h"

#include <unistd.h>

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "base/system/nvidia.h"
#include "base/text.h"
#include "server/workers/worker_starter.h"

namespace embank {
namespace {

// Empty if it would.
std::string WhyNotOnGpu(const WorkerStarter& starter, const ModelDescription& model) {
  std::vector<int> indexes;
  for (const size_t device : starter.DevicesFor(model)) {
    if (starter.IsRemote(device)) return "";  // Its operator has chosen its device.
    const std::string& name = starter.devices()[device];
    if (name != "cpu") indexes.push_back(GpuIndex(name).value_or(0));
  }
  if (indexes.empty()) {
    return absl::StrCat("process ", getpid(),
                        " has the store open, and computes on the CPU. Wait until it has stopped");
  }
  // An interpreter's torch may be for ROCm, which calls AMD's GPUs "cuda" too.
  if (model.worker == kPythonWorker && access("/dev/kfd", F_OK) == 0) return "";
  const int64_t count = std::ssize(AskGpuDriver().value_or(GpuDriver{}).gpus);
  if (std::ranges::min(indexes) >= count) {
    return absl::StrCat("CUDA shows ", count, " GPUs to the daemon (process ", getpid(),
                        ", with --device ", absl::StrJoin(starter.options().devices, ","),
                        "). Check nvidia-smi and CUDA_VISIBLE_DEVICES");
  }
  return "";
}

}  // namespace

absl::Status CheckDevice(std::string_view devices, const WorkerStarter& starter,
                         const ModelDescription& model) {
  bool wants_gpu = false;
  for (const std::string_view device : absl::StrSplit(devices, ',', absl::SkipEmpty())) {
    if (device == "auto" || device == "cpu") continue;
    if (!GpuIndex(device))
      return Invalid(Quote(device), " is not a device. Use auto, cpu, cuda or cuda:N.");
    wants_gpu = true;
  }
  const std::string cause = wants_gpu ? WhyNotOnGpu(starter, model) : "";
  if (cause.empty()) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat("cannot use the device ", devices, ": ", cause, ", or name no device."));
}

}  // namespace embank
