#include "encoder/network/torch_runner.h"

#include <ATen/ops/zeros.h>
#include <c10/core/InferenceMode.h>

#include <algorithm>
#include <set>
#include <utility>

#include "base/status.h"
#include "encoder/gpu/errors.h"

namespace embank {
namespace {

// The batch budget is counted in these, after a lack of memory.
constexpr size_t kSteps = 64;

size_t CountTokens(std::span<const Task> tasks) {
  size_t count = 0;
  for (std::set<const Sequence*> seen; const Task& task : tasks) {
    if (!seen.insert(task.sequence).second) continue;
    for (const Window& window : task.sequence->windows) count += window.ids.size();
  }
  return count;
}

}  // namespace

TorchRunner::TorchRunner(ModelSpec model, Device device)
    : model_(std::move(model)), device_(std::move(device)), pass_tokens_(device_.batch_tokens) {}

absl::StatusOr<std::unique_ptr<Runner>> TorchRunner::Load(ModelSpec model, Device device,
                                                          DType precision) {
  std::unique_ptr<TorchRunner> runner(new TorchRunner(std::move(model), std::move(device)));
  EMBANK_ASSIGN_OR_RETURN(const Network* network, runner->NetworkIn(precision));
  runner->tables_ = network->tables();
  return runner;
}

absl::Status TorchRunner::OnDevice(absl::FunctionRef<void()> work, bool alone) const {
  std::optional<absl::MutexLock> whole;
  std::optional<absl::ReaderMutexLock> shared;
  if (alone) {
    whole.emplace(*device_.memory);
  } else {
    shared.emplace(*device_.memory);
  }
  try {
    device_.run([work] {
      const c10::InferenceMode inference;
      work();
    });
    return absl::OkStatus();
  } catch (const c10::Error& error) {
    if (!IsOutOfMemory(error)) return absl::InternalError(error.what_without_backtrace());
    return absl::ResourceExhaustedError(
        absl::StrCat(device_.name, " is out of memory. Free some, or raise --gpu-memory. ",
                     error.what_without_backtrace()));
  } catch (const std::exception& error) {
    return absl::FailedPreconditionError(error.what());
  }
}

absl::StatusOr<const Network*> TorchRunner::NetworkIn(DType precision) {
  const absl::MutexLock lock(mutex_);
  std::unique_ptr<const Network>& network = networks_[precision];
  if (network != nullptr) return network.get();
  EMBANK_RETURN_IF_ERROR(OnDevice([&] {
    if (!weights_) weights_.emplace(model_);
    network = std::make_unique<Network>(model_, *weights_, at::Device(device_.name), precision);
  }));
  return network.get();
}

absl::Status TorchRunner::CheckDevice(const absl::Status& failure) const {
  const absl::Status probe =
      OnDevice([this] { at::zeros({1}, at::Device(device_.name)).add_(1).cpu(); });
  return probe.ok() || absl::IsResourceExhausted(probe) ? absl::OkStatus() : failure;
}

absl::Status TorchRunner::Run(std::span<Task> tasks, DType precision) {
  if (tasks.empty()) return absl::OkStatus();
  const absl::StatusOr<const Network*> network = NetworkIn(precision);
  if (network.ok()) return RunOrSplit(tasks, **network);
  for (const Task& task : tasks)
    *task.result = Within(absl::StrCat("cannot load it in ", Name(precision)), network.status());
  return CheckDevice(network.status());
}

// A batch that fails is split, so that a lack of memory or one bad input fails no other.
absl::Status TorchRunner::RunOrSplit(std::span<Task> tasks, const Network& network) {
  const size_t step = std::max<size_t>(device_.batch_tokens / kSteps, 1);
  const size_t limit = pass_tokens_;
  const size_t tokens = CountTokens(tasks);
  if (tasks.size() == 1 || tokens <= limit || limit == device_.batch_tokens) {
    absl::Status status = OnDevice([&] { network.Run(tasks, limit); });
    if (absl::IsResourceExhausted(status)) {
      pass_tokens_ = std::max(std::min(tokens, limit) / 2, step);
      // What can't be split gets one more try: a window at a time, with no batch beside it.
      if (tasks.size() == 1) status = OnDevice([&] { network.Run(tasks, 1); }, /*alone=*/true);
    } else if (status.ok()) {
      pass_tokens_ = std::min(pass_tokens_ + (limit / kSteps) + 1, device_.batch_tokens);
    }
    if (status.ok()) return status;
    EMBANK_RETURN_IF_ERROR(CheckDevice(status));
    if (tasks.size() == 1) {
      *tasks.front().result = Within("the forward pass failed", status);
      return absl::OkStatus();
    }
  }
  EMBANK_RETURN_IF_ERROR(RunOrSplit(tasks.first(tasks.size() / 2), network));
  return RunOrSplit(tasks.subspan(tasks.size() / 2), network);
}

}  // namespace embank
