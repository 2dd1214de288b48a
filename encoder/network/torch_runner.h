#pragma once

#include <atomic>
#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <span>

#include "absl/base/thread_annotations.h"
#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"
#include "encoder/device.h"
#include "encoder/network/adapted_weights.h"
#include "encoder/network/memory_needs.h"
#include "encoder/network/network.h"

namespace embank {

class TorchRunner final : public Runner {
 public:
  static absl::StatusOr<std::unique_ptr<Runner>> Load(ModelSpec model, Device device,
                                                      DType precision);

  absl::Status Run(std::span<Task> tasks, DType precision) override;
  const ModelSpec& model() const override { return model_; }
  TableSizes tables() const override { return tables_; }
  Batching batching() const override { return batching_; }

 private:
  // The model in one precision.
  struct Loaded {
    MemoryNeeds needs;
    MemoryBudget::Share share;
    std::unique_ptr<const Network> network;
    size_t most_pass_tokens = 0;
    size_t batch_tokens = 0;
  };

  TorchRunner(ModelSpec model, Device device);

  absl::Status OnDevice(absl::FunctionRef<void()> work, bool alone = false) const;
  absl::StatusOr<const Loaded*> LoadedIn(DType precision);
  // RESOURCE_EXHAUSTED if it does not fit.
  absl::StatusOr<Loaded> TryToLoad(DType precision, bool streams) const;
  absl::Status RunOnce(std::span<Task> tasks, const Loaded& loaded, size_t pass_tokens,
                       bool alone) const;
  absl::Status RunOrSplit(std::span<Task> tasks, const Loaded& loaded);
  // For after `failure`.
  absl::Status CheckDevice(const absl::Status& failure) const;

  const ModelSpec model_;
  const Device device_;
  const bool is_cpu_ = device_.name == "cpu";
  TableSizes tables_;
  Batching batching_;
  // It halves when memory runs out, and creeps back.
  std::atomic<size_t> pass_tokens_;

  absl::Mutex mutex_;
  std::optional<AdaptedWeights> weights_;
  std::map<DType, Loaded> loaded_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace embank
