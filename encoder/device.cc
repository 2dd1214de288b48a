#include "encoder/device.h"

#include <ATen/Parallel.h>
#include <ATen/detail/CUDAHooksInterface.h>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "base/text.h"

namespace embank {

absl::StatusOr<Device> OpenDevice(const std::string& name, int threads) {
  if (threads > 0) at::set_num_threads(threads);
  const at::CUDAHooksInterface& cuda = at::detail::getCUDAHooks();
  const int gpus = name != "cpu" && cuda.hasCUDA() ? cuda.deviceCount() : 0;
  if (name == "cpu" || (name == "auto" && gpus == 0)) {
    return Device{.name = "cpu",
                  .description = absl::StrCat("cpu (threads: ", at::get_num_threads(), ")"),
                  .batch_tokens = 1024};
  }

  int index = 0;
  std::string_view rest = name;
  if (name != "auto" && name != "cuda" &&
      !(absl::ConsumePrefix(&rest, "cuda:") && absl::SimpleAtoi(rest, &index))) {
    return Invalid("there is no device ", Quote(name), ". Use auto, cpu, cuda or cuda:N.");
  }
  if (index < 0 || index >= gpus) {
    return absl::FailedPreconditionError(absl::StrCat("there is no device ", name,
                                                      ": this build of LibTorch sees ", gpus,
                                                      " GPUs. Use --device cpu."));
  }
  const std::string gpu = absl::StrCat("cuda:", index);
  return Device{
      .name = gpu, .description = gpu, .auto_precision = DType::kFloat16, .batch_tokens = 16384};
}

}  // namespace embank
