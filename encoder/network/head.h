#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <optional>
#include <vector>

#include "base/view.h"
#include "encoder/forward/layers.h"
#include "model/spec/model_spec.h"

namespace embank {

// What follows pooling, in float32: BERT's pooler, CLIP's projection, Dense modules, the cut to
// `dimensions`, and normalizing. Like LibTorch, it reports errors by throwing.
class Head {
 public:
  Head(const ModelSpec& model, const WeightLoader& loader);

  at::Tensor operator()(at::Tensor rows, const View& view) const;

 private:
  std::optional<Linear> pooler_;
  std::vector<std::function<at::Tensor(const at::Tensor&)>> steps_;
};

}  // namespace embank
