#include "encoder/network/head.h"

#include <ATen/ops/linalg_vector_norm.h>

#include "encoder/network/checkpoint.h"

namespace embank {
namespace {

// A row of zeros stays one.
at::Tensor UnitLength(const at::Tensor& rows) {
  return rows.div(at::linalg_vector_norm(rows, 2, 1, /*keepdim=*/true).clamp_min_(1e-12));
}

}  // namespace

Head::Head(const ModelSpec& model, const WeightLoader& loader) {
  const TransformerSpec& transformer = model.transformer;
  if (!transformer.names.pooler.empty()) {
    pooler_ = Linear(loader.Within(transformer.names.prefix), {transformer.names.pooler},
                     {.inputs = transformer.width,
                      .outputs = {transformer.width},
                      .activation = Activation::kTanh});
  }
  if (!transformer.names.projection.empty()) {
    steps_.emplace_back(Linear(loader, {transformer.names.projection},
                               {transformer.width, {transformer.projection_width}, false}));
  }
  for (const HeadStep& step : model.head) {
    if (step.kind == HeadStep::Kind::kNormalize) {
      steps_.emplace_back(UnitLength);
    } else {
      const Checkpoint dense({step.weights});
      steps_.emplace_back(
          Linear({dense, loader.kernels, loader.options}, {"linear"},
                 {step.input_width, {step.output_width}, step.bias, step.activation}));
    }
  }
}

at::Tensor Head::operator()(at::Tensor rows, const View& view) const {
  if (pooler_ && view.pools == std::vector{Pool::kPooler}) rows = (*pooler_)(rows);
  if (view.head) {
    for (const auto& step : steps_) rows = step(rows);
  }
  if (view.normalize == Normalize::kBeforeCut) rows = UnitLength(rows);
  rows = rows.narrow(1, 0, view.format.width);
  return view.normalize == Normalize::kYes ? UnitLength(rows) : rows;
}

}  // namespace embank
