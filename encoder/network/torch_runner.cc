#include "encoder/network/torch_runner.h"

#include <ATen/ops/zeros.h>
#include <c10/core/InferenceMode.h>

#include <algorithm>
#include <set>
#include <utility>

#include "base/status.h"
#include "base/text.h"
#include "encoder/gpu/errors.h"

namespace embank {
namespace {

// The batch budget is counted in these, after a lack of memory.
constexpr size_t kSteps = 64;
// The least that a model must have room to compute at once.
constexpr size_t kFewestTokens = 512;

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
  EMBANK_ASSIGN_OR_RETURN(const Loaded* loaded, runner->LoadedIn(precision));
  runner->tables_ = loaded->network->tables();
  const bool streams = loaded->needs.streams;
  // A second batch would take the few jobs that have come, and load every layer for them.
  runner->batching_ = {loaded->batch_tokens, streams ? 1 : runner->device_.batches, streams,
                       runner->model_.transformer.causal};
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
    return absl::ResourceExhaustedError(absl::StrCat(
        device_.name, " is out of memory. Free some, or raise --memory or --gpu-memory. ",
        error.what_without_backtrace()));
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError("the host is out of memory.");
  } catch (const std::exception& error) {
    return absl::FailedPreconditionError(error.what());
  }
}

absl::StatusOr<TorchRunner::Loaded> TorchRunner::TryToLoad(DType precision, bool streams) const {
  Loaded loaded{.most_pass_tokens = device_.batch_tokens, .batch_tokens = device_.batch_tokens};
  const MemoryNeeds& needs = loaded.needs;
  int64_t room = 0;
  EMBANK_RETURN_IF_ERROR(OnDevice([&] {
    loaded.needs = MemoryNeeds::Of(model_, *weights_, is_cpu_, precision, streams);
    room = device_.free_memory() - needs.kept;
  }));
  const int64_t least = std::max(needs.ForBatch(kFewestTokens, kFewestTokens), needs.loading);
  if (!streams && room < least) return absl::ResourceExhaustedError("it does not fit");
  if (device_.budget != nullptr) {
    loaded.share = device_.budget->KeepIfRoom(needs.kept, least);
    const int64_t left = device_.budget->ForBatches();
    if (loaded.share == nullptr) {
      return absl::ResourceExhaustedError(
          absl::StrCat("even one layer at a time, it needs ",
                       FormatBytes(std::max<int64_t>(needs.kept + least - left, 1 << 20)),
                       " more than the limit on its memory leaves. Raise --memory",
                       is_cpu_ ? "." : " or --gpu-memory."));
    }
    room = std::min(room, left);
  }

  std::optional<Streaming> streaming;
  if (streams) {
    streaming = {.beside = [this](const auto& load) { device_.run_beside(load); },
                 .report_progress = device_.report_progress};
    size_t& pass = loaded.most_pass_tokens;
    while (pass > kFewestTokens && needs.ForBatch(4 * pass, pass) > room) pass /= 2;
    loaded.batch_tokens = device_.group_tokens;
    while (loaded.batch_tokens > pass && needs.ForBatch(loaded.batch_tokens, pass) > room)
      loaded.batch_tokens = std::max(loaded.batch_tokens * 3 / 4, pass);
  }
  EMBANK_RETURN_IF_ERROR(OnDevice([&] {
    loaded.network = std::make_unique<Network>(model_, *weights_, at::Device(device_.name),
                                               precision, streaming);
  }));
  return loaded;
}

absl::StatusOr<const TorchRunner::Loaded*> TorchRunner::LoadedIn(DType precision) {
  const absl::MutexLock lock(mutex_);
  if (const auto found = loaded_.find(precision); found != loaded_.end()) return &found->second;
  if (!weights_) EMBANK_RETURN_IF_ERROR(OnDevice([&] { weights_.emplace(model_); }));
  absl::StatusOr<Loaded> loaded = TryToLoad(precision, /*streams=*/false);
  if (absl::IsResourceExhausted(loaded.status())) loaded = TryToLoad(precision, /*streams=*/true);
  EMBANK_RETURN_IF_ERROR(loaded.status());
  return &(loaded_[precision] = *std::move(loaded));
}

absl::Status TorchRunner::CheckDevice(const absl::Status& failure) const {
  const absl::Status probe =
      OnDevice([this] { at::zeros({1}, at::Device(device_.name)).add_(1).cpu(); });
  return probe.ok() || absl::IsResourceExhausted(probe) ? absl::OkStatus() : failure;
}

absl::Status TorchRunner::Run(std::span<Task> tasks, DType precision) {
  if (tasks.empty()) return absl::OkStatus();
  const absl::StatusOr<const Loaded*> loaded = LoadedIn(precision);
  if (loaded.ok()) return RunOrSplit(tasks, **loaded);
  for (const Task& task : tasks)
    *task.result = Within(absl::StrCat("cannot load it in ", Name(precision)), loaded.status());
  return CheckDevice(loaded.status());
}

absl::Status TorchRunner::RunOnce(std::span<Task> tasks, const Loaded& loaded, size_t pass_tokens,
                                  bool alone) const {
  MemoryBudget::Share share;
  // On a GPU, LibTorch keeps to the limit.
  if (is_cpu_ && device_.budget != nullptr) {
    const int64_t bytes = loaded.needs.ForBatch(tasks, pass_tokens);
    share = device_.budget->Borrow(bytes);
    if (share == nullptr) {
      return absl::ResourceExhaustedError(absl::StrCat(
          "it needs ",
          FormatBytes(std::max<int64_t>(bytes - device_.budget->ForBatches(), 1 << 20)),
          " more than --memory leaves. Raise that, or lower max_tokens."));
    }
  }
  absl::Status status = OnDevice([&] { loaded.network->Run(tasks, pass_tokens); }, alone);
  if (loaded.needs.reads_files && weights_->HasChanged())
    return absl::AbortedError("the model's weights have changed since it was loaded.");
  return status;
}

// A batch that fails is split, so that a lack of memory or one bad input fails no other.
absl::Status TorchRunner::RunOrSplit(std::span<Task> tasks, const Loaded& loaded) {
  const size_t step = std::max<size_t>(device_.batch_tokens / kSteps, 1);
  const size_t limit = std::min<size_t>(pass_tokens_, loaded.most_pass_tokens);
  const size_t tokens = CountTokens(tasks);
  if (tasks.size() == 1 || tokens <= limit || limit == loaded.most_pass_tokens ||
      loaded.needs.streams) {
    absl::Status status = RunOnce(tasks, loaded, limit, /*alone=*/false);
    if (absl::IsResourceExhausted(status)) {
      // A CPU's refusal costs nothing, and tells nothing about the next batch.
      if (!is_cpu_ || device_.budget == nullptr)
        pass_tokens_ = std::max(std::min(tokens, limit) / 2, step);
      // What can't be split gets one more try: a window at a time, with no batch beside it.
      if (tasks.size() == 1) status = RunOnce(tasks, loaded, 1, /*alone=*/true);
    } else if (status.ok()) {
      pass_tokens_ = std::min(pass_tokens_ + (limit / kSteps) + 1, device_.batch_tokens);
    }
    if (status.ok() || absl::IsAborted(status)) return status;
    EMBANK_RETURN_IF_ERROR(CheckDevice(status));
    if (tasks.size() == 1) {
      *tasks.front().result = Within("the forward pass failed", status);
      return absl::OkStatus();
    }
  }
  EMBANK_RETURN_IF_ERROR(RunOrSplit(tasks.first(tasks.size() / 2), loaded));
  return RunOrSplit(tasks.subspan(tasks.size() / 2), loaded);
}

}  // namespace embank
