#include "encoder/gpu/gpu.h"

namespace embank {

int CountGpus() { return 0; }

absl::StatusOr<Device> OpenGpu(int /*index*/, uint64_t /*memory*/) {
  return absl::FailedPreconditionError(
      "this worker was built without CUDA. Use --device cpu, or build with EMBANK_CUDA=1.");
}

}  // namespace embank
