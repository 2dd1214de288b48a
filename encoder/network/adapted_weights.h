#pragma once

#include <optional>
#include <string>
#include <vector>

#include "encoder/network/checkpoint.h"
#include "model/spec/model_spec.h"

namespace embank {

// A model's weights, with its adapter merged into them if it has one. Throws as Checkpoint does.
class AdaptedWeights final : public WeightSource {
 public:
  // `model` must outlive it.
  explicit AdaptedWeights(const ModelSpec& model);

  at::Tensor Read(const std::string& name, const std::vector<int64_t>& shape,
                  at::TensorOptions options) const override;
  at::Tensor Map(const std::string& name, const std::vector<int64_t>& shape) const override;

  // As in Checkpoint.
  std::optional<at::ScalarType> MappedType(const std::string& name) const;
  int64_t Elements(const std::string& name) const { return base_.Elements(name); }
  bool HasChanged() const { return base_.HasChanged() || (adapter_ && adapter_->HasChanged()); }

 private:
  const Checkpoint base_;
  const AdapterSpec* spec_ = nullptr;
  std::optional<Checkpoint> adapter_;
};

}  // namespace embank
