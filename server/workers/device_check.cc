#include "server/workers/device_check.h"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "base/text.h"
#include "server/workers/worker_starter.h"

namespace embank {
namespace {

// Asks the driver, which follows CUDA_VISIBLE_DEVICES. Counting makes no context.
int CountGpus() {
  void* const driver = dlopen("libcuda.so.1", RTLD_LAZY);
  if (driver == nullptr) return 0;
  const auto init = reinterpret_cast<int (*)(unsigned)>(dlsym(driver, "cuInit"));
  const auto get_count = reinterpret_cast<int (*)(int*)>(dlsym(driver, "cuDeviceGetCount"));
  int count = 0;
  return init != nullptr && get_count != nullptr && init(0) == 0 && get_count(&count) == 0 ? count
                                                                                           : 0;
}

// Of "cuda" or "cuda:N".
std::optional<int> GpuIndex(std::string_view device) {
  int index = 0;
  const bool is_gpu = device == "cuda" || (absl::ConsumePrefix(&device, "cuda:") &&
                                           absl::SimpleAtoi(device, &index) && index >= 0);
  return is_gpu ? std::optional(index) : std::nullopt;
}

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
  const bool is_native = model.worker != kPythonWorker;
  // An interpreter's torch may be for ROCm, which calls AMD's GPUs "cuda" too.
  if (!is_native && access("/dev/kfd", F_OK) == 0) return "";
  if (const int count = CountGpus(); std::ranges::min(indexes) >= count) {
    return absl::StrCat("CUDA shows ", count, " GPUs to the daemon (process ", getpid(),
                        ", with --device ", absl::StrJoin(starter.options().devices, ","),
                        "). Check nvidia-smi and CUDA_VISIBLE_DEVICES");
  }
  if (is_native && EMBANK_WORKER_HAS_CUDA == 0 &&
      starter.options().program.filename() == "embank-worker")
    return "this embank was built without CUDA. Install a build for CUDA";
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
