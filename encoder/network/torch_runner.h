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
#include "encoder/network/network.h"

namespace embank {

class TorchRunner final : public Runner {
 public:
  static absl::StatusOr<std::unique_ptr<Runner>> Load(ModelSpec model, Device device,
                                                      DType precision);

  absl::Status Run(std::span<Task> tasks, DType precision) override;
  const ModelSpec& model() const override { return model_; }
  TableSizes tables() const override { return tables_; }

 private:
  TorchRunner(ModelSpec model, Device device);

  absl::Status OnDevice(absl::FunctionRef<void()> work, bool alone = false) const;
  absl::StatusOr<const Network*> NetworkIn(DType precision);
  absl::Status RunOrSplit(std::span<Task> tasks, const Network& network);
  // For after `failure`.
  absl::Status CheckDevice(const absl::Status& failure) const;

  const ModelSpec model_;
  const Device device_;
  TableSizes tables_;
  // It halves when memory runs out, and creeps back.
  std::atomic<size_t> pass_tokens_;

  absl::Mutex mutex_;
  std::optional<AdaptedWeights> weights_;
  std::map<DType, std::unique_ptr<const Network>> networks_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace embank
