#include "encoder/device.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>

#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "base/system/nvidia.h"
#include "base/system/resources.h"
#include "base/system/script.h"
#include "base/text.h"
#include "encoder/torch_module.h"

namespace embank {
namespace {

// LibTorch looks for NVIDIA's libraries only beside its package, but pip may have put them
// elsewhere.
bool LoadLibTorch(const fs::path& library, std::string_view nvidia_libraries) {
  const auto load = [&] { return dlopen(library.c_str(), RTLD_LAZY | RTLD_GLOBAL) != nullptr; };
  if (load()) return true;
  for (const std::string_view each : absl::StrSplit(nvidia_libraries, '\n', absl::SkipEmpty()))
    dlopen(std::string(each).c_str(), RTLD_LAZY);
  return load();
}

// Loads the LibTorch of $EMBANK_PYTHON, and the module for its version.
absl::StatusOr<Device> OpenWithTorch(std::optional<int> gpu, int threads) {
  EMBANK_ASSIGN_OR_RETURN(std::unique_ptr<Script> finder, Script::Start("find_torch"));
  EMBANK_ASSIGN_OR_RETURN(const fs::path torch, finder->Receive());
  EMBANK_ASSIGN_OR_RETURN(const std::string version, finder->Receive());
  EMBANK_ASSIGN_OR_RETURN(const fs::path module, finder->Receive());
  EMBANK_ASSIGN_OR_RETURN(const std::string nvidia_libraries, finder->Receive());
  // conda's is a link, and finds its own libraries only from where it really is.
  std::error_code error;
  const fs::path library =
      fs::weakly_canonical(torch / "lib" / (gpu ? "libtorch_cuda.so" : "libtorch_cpu.so"), error);
  if (gpu && !IsFile(library))
    return absl::FailedPreconditionError(
        absl::StrCat("the torch ", version, " in ", torch.string(), " was built without CUDA"));
  void* const loaded =
      LoadLibTorch(library, nvidia_libraries) ? dlopen(module.c_str(), RTLD_NOW) : nullptr;
  if (loaded == nullptr) {
    return absl::FailedPreconditionError(absl::StrCat("cannot load ", torch.string(), ": ",
                                                      dlerror(), ". Install torch again with pip"));
  }
  absl::StatusOr<Device> device;
  reinterpret_cast<decltype(&EmbankOpenDevice)>(dlsym(loaded, "EmbankOpenDevice"))(gpu, threads,
                                                                                   device);
  if (device.ok()) absl::StrAppend(&device->description, " with torch ", version);
  return device;
}

absl::StatusOr<Device> OpenCpu(int threads, uint64_t memory) {
  // Idle buffers, messages, and the parts of LibTorch that have yet to run.
  constexpr int64_t kUncounted = 320 << 20;
  EMBANK_ASSIGN_OR_RETURN(Device device, OpenWithTorch({}, threads));
  if (memory > 0)
    device.budget = std::make_shared<MemoryBudget>(static_cast<int64_t>(memory) - ResidentMemory() -
                                                   kUncounted);
  return device;
}

absl::StatusOr<Device> OpenGpu(int index, int threads, uint64_t memory) {
  EMBANK_ASSIGN_OR_RETURN(const GpuDriver driver, AskGpuDriver());
  if (index >= std::ssize(driver.gpus)) {
    return absl::FailedPreconditionError(absl::StrCat(
        "CUDA sees ", driver.gpus.size(), " GPUs. Check nvidia-smi and CUDA_VISIBLE_DEVICES"));
  }
  const Gpu& gpu = driver.gpus[index];
  if (memory > 0) {
    // LibTorch's function for this would tie the module to one version of CUDA.
    const std::string limit = absl::StrFormat(
        "per_process_memory_fraction:%.9f",
        std::min(static_cast<double>(memory) / static_cast<double>(gpu.memory), 1.0));
    for (const char* name : {"PYTORCH_ALLOC_CONF", "PYTORCH_CUDA_ALLOC_CONF"})
      setenv(name, limit.c_str(), /*replace=*/1);
  }
  absl::StatusOr<Device> device = OpenWithTorch(index, threads);
  if (device.ok()) {
    if (memory > 0) device->budget = std::make_shared<MemoryBudget>(memory);
    device->description = absl::StrCat(device->name, " (", gpu.name, ")", device->description);
    return device;
  }
  if (absl::IsResourceExhausted(device.status())) return device;
  return WithMessage(device.status(),
                     absl::StrCat(device.status().message(), ". The ", gpu.name,
                                  " needs a torch that was built for it, and for CUDA ",
                                  driver.cuda, " or earlier"));
}

}  // namespace

absl::StatusOr<Device> OpenDevice(const DeviceOptions& options) {
  const std::string& name = options.name;
  const int threads = options.threads > 0 ? options.threads : AvailableCpus();
  if (name == "cpu" || (name == "auto" && !ExpectsGpu())) return OpenCpu(threads, options.memory);

  const std::optional<int> index = name == "auto" ? 0 : GpuIndex(name);
  if (!index)
    return Invalid("there is no device ", Quote(name), ". Use auto, cpu, cuda or cuda:N.");
  const auto [least, most] = std::minmax(options.memory, options.gpu_memory);
  absl::StatusOr<Device> gpu = OpenGpu(*index, threads, least == 0 ? most : least);
  if (gpu.ok()) return gpu;
  return absl::FailedPreconditionError(absl::StrCat(
      name == "auto" ? "cannot use this machine's NVIDIA card" : "cannot use the device " + name,
      ": ", gpu.status().message(), ". To compute on the CPU, pass --device cpu."));
}

}  // namespace embank
