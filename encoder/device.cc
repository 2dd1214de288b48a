#include "encoder/device.h"

#include <ATen/Context.h>
#include <ATen/Parallel.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "base/cpu_count.h"
#include "base/status.h"
#include "base/text.h"
#include "encoder/cpu/threads.h"
#include "encoder/gpu/gpu.h"

namespace embank {
namespace {

// A store can't tell a product in TF32 or bfloat16 from one in float32, so no variable may ask for
// it.
void KeepFloat32Exact() {
  // LibTorch may have read its variable already. The other libraries read theirs at first use.
  at::globalContext().setAllowTF32CuBLAS(false);
  at::globalContext().setAllowTF32CuDNN(false);
  for (const char* name : {"TORCH_ALLOW_TF32_CUBLAS_OVERRIDE", "ONEDNN_DEFAULT_FPMATH_MODE",
                           "DNNL_DEFAULT_FPMATH_MODE"})
    unsetenv(name);
  setenv("NVIDIA_TF32_OVERRIDE", "0", /*replace=*/1);
}

Device OpenCpu(int count, std::shared_ptr<ComputeThreads> threads) {
  // Past this, threads share batches, since each batch holds memory.
  constexpr int kMostBatches = 8;
  return {.name = "cpu",
          .description = absl::StrCat("cpu (threads: ", count, ")"),
          .batch_tokens = 512,
          // One more waits, for while a finished one is being sent.
          .batches = std::min(count, kMostBatches) + 1,
          .run = [threads = std::move(threads)](absl::FunctionRef<void()> work) {
            threads->Run([work] {
              at::internal::lazy_init_num_threads();
              work();
            });
          }};
}

}  // namespace

absl::StatusOr<Device> OpenDevice(const DeviceOptions& options) {
  KeepFloat32Exact();
  const std::string& name = options.name;
  const int count = options.threads > 0 ? options.threads : AvailableCpus();
  auto threads = std::make_shared<ComputeThreads>(count);
  if (name == "cpu" || (name == "auto" && CountGpus() == 0))
    return OpenCpu(count, std::move(threads));

  int index = 0;
  std::string_view rest = name;
  if (name != "auto" && name != "cuda" &&
      !(absl::ConsumePrefix(&rest, "cuda:") && absl::SimpleAtoi(rest, &index))) {
    return Invalid("there is no device ", Quote(name), ". Use auto, cpu, cuda or cuda:N.");
  }
  EMBANK_ASSIGN_OR_RETURN(Device gpu, Within(absl::StrCat("cannot use the device ", name),
                                             OpenGpu(index, options.gpu_memory)));
  // The threads stay, to bound those that tokenize.
  gpu.run = [run = std::move(gpu.run), threads](absl::FunctionRef<void()> work) {
    at::internal::lazy_init_num_threads();
    run(work);
  };
  return gpu;
}

}  // namespace embank
