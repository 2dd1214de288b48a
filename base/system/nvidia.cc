#include "base/system/nvidia.h"

#include <dlfcn.h>

#include <array>
#include <cstdlib>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace embank {
namespace {

// Returns a CUresult.
template <typename... Arguments>
int CallDriver(void* driver, const char* name, Arguments... arguments) {
  constexpr int kNotFound = 500;
  const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(driver, name));
  return function == nullptr ? kNotFound : function(arguments...);
}

bool HasCardOnBus(const fs::path& root) {
  std::error_code error;
  for (const auto& device : fs::directory_iterator(root / "sys/bus/pci/devices", error)) {
    const auto read = [&device](const char* name) {
      return ReadFile(device.path() / name, 1 << 16).value_or("");
    };
    // NVIDIA's number, and the class of display controllers.
    if (read("vendor") == "0x10de\n" && read("class").starts_with("0x03")) return true;
  }
  return false;
}

}  // namespace

std::optional<int> GpuIndex(std::string_view device) {
  int index = 0;
  const bool is_gpu = device == "cuda" || (absl::ConsumePrefix(&device, "cuda:") &&
                                           absl::SimpleAtoi(device, &index) && index >= 0);
  return is_gpu ? std::optional(index) : std::nullopt;
}

absl::StatusOr<GpuDriver> AskGpuDriver() {
  void* const library = dlopen("libcuda.so.1", RTLD_LAZY);
  if (library == nullptr) {
    return absl::FailedPreconditionError(
        "NVIDIA's driver is not installed, or this container was not given it");
  }
  constexpr int kNoDevice = 100;
  if (const int code = CallDriver(library, "cuInit", 0U); code != 0 && code != kNoDevice) {
    const char* text = "unknown";
    CallDriver(library, "cuGetErrorString", code, &text);
    return absl::FailedPreconditionError(absl::StrCat(
        "NVIDIA's driver does not start (error ", code, ": ", absl::NullSafeStringView(text), ")"));
  }
  int version = 0;
  int count = 0;
  CallDriver(library, "cuDriverGetVersion", &version);
  CallDriver(library, "cuDeviceGetCount", &count);
  GpuDriver driver{.cuda = version / 1000};
  for (int index = 0; index < count; ++index) {
    int device = 0;
    std::array<char, 256> name{};
    size_t memory = 0;
    CallDriver(library, "cuDeviceGet", &device, index);
    CallDriver(library, "cuDeviceGetName", name.data(), int{name.size() - 1}, device);
    CallDriver(library, "cuDeviceTotalMem_v2", &memory, device);
    driver.gpus.push_back({.name = name.data(), .memory = memory});
  }
  return driver;
}

bool ExpectsGpu(const fs::path& root) {
  if (const char* visible = std::getenv("CUDA_VISIBLE_DEVICES"); visible != nullptr) {
    // Slurm sets the last of these for a job without GPUs.
    for (const std::string_view none : {"", "-1", "NoDevFiles"}) {
      if (visible == none) return false;
    }
  }
  // A sandbox may show no bus, and WSL shows nothing but the driver.
  std::error_code error;
  return HasCardOnBus(root) || fs::exists(root / "dev/nvidiactl", error) ||
         !AskGpuDriver().value_or(GpuDriver{}).gpus.empty();
}

}  // namespace embank
