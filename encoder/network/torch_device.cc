#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <ATen/ops/zeros.h>
#include <c10/core/CachingDeviceAllocator.h>
#include <c10/core/StreamGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"
#include "base/system/resources.h"
#include "encoder/cpu/threads.h"
#include "encoder/gpu/errors.h"
#include "encoder/gpu/fused_attention.h"
#include "encoder/network/torch_runner.h"
#include "encoder/torch_module.h"

namespace embank {
namespace {

// While one batch is copied, or waits for the CPU, the other's stream computes.
constexpr int kStreams = 2;

// It goes through LibTorch's interface for any device, so that one module serves every CUDA.
class Streams {
 public:
  Streams(c10::Device device, int count) {
    const c10::impl::VirtualGuardImpl cuda(device.type());
    cuda.setDevice(device);
    for (int i = 0; i < count; ++i) idle_.push_back(cuda.getStreamFromGlobalPool(device));
  }

  void Run(absl::FunctionRef<void()> work) {
    const c10::Stream stream = Take();
    const absl::Cleanup give_back = [&] {
      const absl::MutexLock lock(mutex_);
      idle_.push_back(stream);
    };
    // Otherwise leaving the guard would make a context on the thread's first device.
    c10::impl::VirtualGuardImpl(stream.device_type()).setDevice(stream.device());
    const c10::StreamGuard current(stream);
    work();
    // Weights that were loaded on this stream will be read on the other.
    stream.synchronize();
  }

 private:
  c10::Stream Take() {
    const auto any = [this]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) { return !idle_.empty(); };
    const absl::MutexLock lock(mutex_, absl::Condition(&any));
    const c10::Stream stream = idle_.back();
    idle_.pop_back();
    return stream;
  }

  absl::Mutex mutex_;
  std::vector<c10::Stream> idle_ ABSL_GUARDED_BY(mutex_);
};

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
  return {
      .name = "cpu",
      .description = absl::StrCat("cpu (threads: ", count, ")"),
      .batch_tokens = 512,
      // One more waits, for while a finished one is being sent.
      .batches = std::min(count, kMostBatches) + 1,
      // A core computes about as many tokens in the time that a disk takes to give their weights.
      .group_tokens = std::min<size_t>(size_t{1024} * count, 16384),
      .run =
          [threads = std::move(threads)](absl::FunctionRef<void()> work) {
            threads->Run([work] {
              at::internal::lazy_init_num_threads();
              work();
            });
          },
      .run_beside =
          [](absl::FunctionRef<void()> work) {
            at::internal::lazy_init_num_threads();
            work();
          },
      .free_memory = FreeMemory,
      .load = TorchRunner::Load};
}

int64_t FreeGpuMemory(c10::Device device) {
  c10::impl::VirtualGuardImpl(device.type()).setDevice(device);
  c10::DeviceAllocator* const allocator = c10::getDeviceAllocator(device.type());
  allocator->emptyCache();
  return static_cast<int64_t>(allocator->getMemoryInfo(device.index()).first);
}

// The threads stay, to bound those that tokenize.
Device OpenCuda(int index, std::shared_ptr<ComputeThreads> threads) {
  const c10::Device device(at::kCUDA, static_cast<c10::DeviceIndex>(index));
  at::globalContext().lazyInitDevice(at::kCUDA);
  // cuDNN plans its attention anew for each shape, and hardly two padded groups share one.
  at::globalContext().setSDPUseCuDNN(false);
  const auto on_streams = [device, threads = std::move(threads)](int count) {
    return [streams = std::make_shared<Streams>(device, count),
            threads](absl::FunctionRef<void()> work) {
      at::internal::lazy_init_num_threads();
      streams->Run(work);
    };
  };
  const auto run = on_streams(kStreams);
  at::zeros({1}, device).add_(1).cpu();  // It fails if torch has no kernels for this card.
  return {
      .name = device.str(),
      .auto_precision = DType::kFloat16,
      // The cards that have flash attention are those that are fast in bfloat16.
      .wide_precision = FusedAttention::Probe(device).flash ? DType::kBfloat16 : DType::kFloat32,
      .batch_tokens = 16384,
      // One more is being sent.
      .batches = kStreams + 1,
      .group_tokens = 32768,
      .run = run,
      .run_beside = on_streams(1),
      .free_memory = [device] { return FreeGpuMemory(device); },
      .load = TorchRunner::Load};
}

}  // namespace
}  // namespace embank

void EmbankOpenDevice(std::optional<int> gpu, int threads, absl::StatusOr<embank::Device>& device) {
  try {
    embank::KeepFloat32Exact();
    at::set_num_threads(1);  // LibTorch's threads would come on top of ours.
    auto pool = std::make_shared<embank::ComputeThreads>(threads);
    device = gpu ? embank::OpenCuda(*gpu, pool) : embank::OpenCpu(threads, pool);
  } catch (const c10::Error& error) {
    device = embank::IsOutOfMemory(error)
                 ? absl::ResourceExhaustedError("it is out of memory. Free some")
                 : absl::FailedPreconditionError(error.what_without_backtrace());
  }
}
