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

 private:
  const Checkpoint base_;
  const AdapterSpec* spec_ = nullptr;
  std::optional<Checkpoint> adapter_;
};

}  // namespace embank
