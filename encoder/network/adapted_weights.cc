#include "encoder/network/adapted_weights.h"

#include <ATen/ops/linalg_vector_norm.h>

namespace embank {
namespace {

void Merge(const Checkpoint& adapter, const LowRankUpdate& update, const at::Tensor& weight) {
  const at::Tensor matrix = update.is_of_embeddings ? weight.t() : weight;
  matrix.addmm_(adapter.Read(update.up, {matrix.size(0), update.rank}, at::kFloat),
                adapter.Read(update.down, {update.rank, matrix.size(1)}, at::kFloat), 1,
                update.scale);
  if (update.magnitude.empty()) return;
  const at::Tensor lengths = adapter.Read(update.magnitude, {matrix.size(0)}, at::kFloat);
  matrix.mul_(lengths.div(at::linalg_vector_norm(matrix, 2, 1)).unsqueeze(1));
}

}  // namespace

AdaptedWeights::AdaptedWeights(const ModelSpec& model) : base_(model.weights) {
  if (!model.adapter) return;
  spec_ = &*model.adapter;
  adapter_.emplace(std::vector{spec_->weights});
}

std::optional<at::ScalarType> AdaptedWeights::MappedType(const std::string& name) const {
  const bool is_adapted = adapter_ && (spec_->replacements.contains(name) ||
                                       spec_->updates.contains(name.substr(0, name.rfind('.'))));
  return is_adapted ? std::nullopt : base_.MappedType(name);
}

at::Tensor AdaptedWeights::Map(const std::string& name, const std::vector<int64_t>& shape) const {
  return MappedType(name) ? base_.Map(name, shape) : at::Tensor();
}

at::Tensor AdaptedWeights::Read(const std::string& name, const std::vector<int64_t>& shape,
                                at::TensorOptions options) const {
  if (!adapter_) return base_.Read(name, shape, options);
  const auto read = [&](at::TensorOptions as) {
    const auto replacement = spec_->replacements.find(name);
    return replacement == spec_->replacements.end()
               ? base_.Read(name, shape, as)
               : adapter_->Read(replacement->second, shape, as);
  };
  const auto found = spec_->updates.find(name.substr(0, name.rfind('.')));
  if (found == spec_->updates.end()) return read(options);

  // In float32, because a small update would be lost in the rounding of 16 bits.
  const LowRankUpdate& update = found->second;
  at::Tensor tensor = read(at::kFloat);
  if (name.ends_with(".weight")) {
    Merge(*adapter_, update, tensor);
  } else if (!update.up_bias.empty()) {
    tensor.add_(adapter_->Read(update.up_bias, shape, at::kFloat), update.scale);
  }
  return tensor.to(options);
}

}  // namespace embank
