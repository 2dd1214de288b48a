#include <ATen/Context.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAFunctions.h>
#include <c10/cuda/CUDAGuard.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"
#include "encoder/gpu/gpu.h"

namespace embank {
namespace {

// While one batch is copied, or waits for the CPU, the other's stream computes.
constexpr int kStreams = 2;

class Streams {
 public:
  explicit Streams(c10::DeviceIndex index) {
    for (int i = 0; i < kStreams; ++i)
      idle_.push_back(c10::cuda::getStreamFromPool(/*isHighPriority=*/false, index));
  }

  void Run(absl::FunctionRef<void()> work) {
    const c10::cuda::CUDAStream stream = Take();
    const absl::Cleanup give_back = [&] {
      const absl::MutexLock lock(mutex_);
      idle_.push_back(stream);
    };
    const c10::cuda::CUDAStreamGuard current(stream);
    work();
    // Weights that were loaded on this stream will be read on the other.
    stream.synchronize();
  }

 private:
  c10::cuda::CUDAStream Take() {
    const auto any = [this]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) { return !idle_.empty(); };
    const absl::MutexLock lock(mutex_, absl::Condition(&any));
    const c10::cuda::CUDAStream stream = idle_.back();
    idle_.pop_back();
    return stream;
  }

  absl::Mutex mutex_;
  std::vector<c10::cuda::CUDAStream> idle_ ABSL_GUARDED_BY(mutex_);
};

Device Open(c10::DeviceIndex index, uint64_t memory) {
  at::globalContext().lazyInitDevice(at::kCUDA);
  c10::cuda::set_device(index);
  // cuDNN plans its attention anew for each shape, and hardly two padded groups share one.
  at::globalContext().setSDPUseCuDNN(false);
  cudaDeviceProp card{};
  C10_CUDA_CHECK(cudaGetDeviceProperties(&card, index));
  if (memory > 0) {
    c10::cuda::CUDACachingAllocator::setMemoryFraction(
        std::min(static_cast<double>(memory) / static_cast<double>(card.totalGlobalMem), 1.0),
        index);
  }
  const std::string name = absl::StrCat("cuda:", int{index});
  return {.name = name,
          .description = absl::StrCat(name, " (", card.name, ")"),
          .auto_precision = DType::kFloat16,
          .batch_tokens = 16384,
          // One more is being sent.
          .batches = kStreams + 1,
          .run = [streams = std::make_shared<Streams>(index)](absl::FunctionRef<void()> work) {
            streams->Run(work);
          }};
}

}  // namespace

int CountGpus() { return c10::cuda::device_count(); }

absl::StatusOr<Device> OpenGpu(int index, uint64_t memory) {
  if (index < 0 || index >= CountGpus()) {
    return absl::FailedPreconditionError(
        absl::StrCat("CUDA sees ", CountGpus(),
                     " GPUs. Check nvidia-smi and CUDA_VISIBLE_DEVICES, or use --device cpu."));
  }
  try {
    return Open(static_cast<c10::DeviceIndex>(index), memory);
  } catch (const c10::Error& error) {
    return absl::FailedPreconditionError(error.what_without_backtrace());
  }
}

}  // namespace embank
