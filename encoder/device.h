#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "encoder/memory_budget.h"
#include "encoder/runner.h"

namespace embank {

struct Device {
  std::string name;  // As LibTorch names it.
  std::string description;
  DType auto_precision = DType::kFloat32;  // What `precision=auto` computes in.
  DType wide_precision = DType::kFloat32;  // The same for a model that overflows float16.
  size_t batch_tokens = 0;                 // How many tokens to run at once.
  int batches = 1;                         // How many batches at once keep it busy.
  size_t group_tokens = 0;  // How many tokens outlast the loading of a layer, if a model streams.
  // Runs work when the device has room, waits for it, and passes on what it throws. Thread-safe.
  std::function<void(absl::FunctionRef<void()> work)> run;
  // Runs work at once, on the calling thread, beside that of `run`.
  std::function<void(absl::FunctionRef<void()> work)> run_beside;
  // The bytes that this process could take now, whatever its limit.
  std::function<int64_t()> free_memory;
  std::shared_ptr<MemoryBudget> budget;  // Null without a limit.
  // Called now and then during a batch that takes long. It may be null.
  std::function<void()> report_progress;
  // Loads a model's weights in `precision`. Any other is loaded when it is first needed.
  absl::StatusOr<std::unique_ptr<Runner>> (*load)(ModelSpec model, Device device,
                                                  DType precision) = nullptr;
  // Each piece of work shares it, but for one that must have all of the memory.
  std::shared_ptr<absl::Mutex> memory = std::make_shared<absl::Mutex>();
};

struct DeviceOptions {
  // "cpu", "cuda", "cuda:N", or "auto" for the first GPU if the machine has one.
  std::string name = "auto";
  int threads = 0;          // Of the whole process. 0: one for each CPU that it may use.
  uint64_t memory = 0;      // The most bytes of the process, or of tensors on a GPU. 0: no limit.
  uint64_t gpu_memory = 0;  // The same, but only for a GPU.
};

// It loads LibTorch and changes environment variables, so call it before other threads start.
absl::StatusOr<Device> OpenDevice(const DeviceOptions& options);

}  // namespace embank
