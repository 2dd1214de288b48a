#include "encoder/forward/embeddings.h"

#include <algorithm>

#include "encoder/forward/mapped_tensor.h"
#include "encoder/forward/transfer.h"

namespace embank {

Embeddings::Embeddings(const WeightLoader& loader, const TransformerSpec& spec)
    : kernels_(&loader.kernels),
      streams_(loader.streams),
      scale_(spec.embedding_scale),
      dropped_id_(spec.dropped_id),
      zeroes_masked_(spec.zeroes_masked_padding),
      options_(loader.options),
      norm_(loader, spec.names.embedding_norm, spec.embedding_width, spec.norm) {
  const auto table = [&](const std::string& name, int64_t rows) {
    return name.empty() ? at::Tensor()
                        : loader.Load(name + ".weight", {rows, spec.embedding_width});
  };
  const TensorNames& names = spec.names;
  const std::string words = names.word_embeddings + ".weight";
  const at::TensorOptions kept = streams_ ? options_.device(at::kCPU) : options_;
  if (kept.device().is_cpu()) words_ = loader.Map(words, {-1, spec.embedding_width});
  if (!words_.defined()) {
    // In float32, a large vocabulary would outweigh all the layers in int8.
    const at::TensorOptions narrow =
        kept.dtype(loader.rounding == Rounding::kInt8 ? at::kHalf : at::kBFloat16);
    words_ = loader.source.Read(loader.prefix + words, {-1, spec.embedding_width},
                                loader.rounding == Rounding::kNone ? kept : narrow);
  }
  types_ = table(names.type_embeddings, -1);
  positions_ = table(names.position_embeddings, spec.positions);
  tasks_ = table(names.task_embeddings, -1);
  if (!names.embedding_projection.empty()) {
    projection_ =
        Linear(loader, {names.embedding_projection}, {spec.embedding_width, {spec.width}});
  }
}

at::Tensor Embeddings::LookUp(std::span<const int64_t> ids) const {
  if (!streams_) return SelectRows(*kernels_, words_, Upload(ids, words_.device()));
  // Reading one row can map megabytes around it.
  constexpr size_t kRowsAtOnce = 16;
  std::vector<at::Tensor> parts;
  for (size_t first = 0; first < ids.size(); first += kRowsAtOnce) {
    const std::span some = ids.subspan(first, std::min(kRowsAtOnce, ids.size() - first));
    parts.push_back(words_.index_select(0, Upload(some, at::kCPU)));
    Forget(words_);
  }
  return Upload(at::cat(parts), options_.device());
}

std::vector<float> Embeddings::Factors(const PackedTokens& tokens) const {
  constexpr float kDroppedInTraining = 0.15F * 0.8F;
  const BatchShape shape = tokens.Shape();
  std::vector<float> factors(tokens.ids.size());
  for (int64_t sequence = 0; sequence < shape.sequences(); ++sequence) {
    const int64_t start = shape.starts[sequence];
    const auto [first, end] = shape.Keys(sequence);
    const std::span ids = std::span(tokens.ids).subspan(start + first, end - first);
    const float dropped = static_cast<float>(std::ranges::count(ids, dropped_id_.value_or(-1)));
    const float factor =
        dropped_id_ ? (1 - kDroppedInTraining) / (1 - (dropped / static_cast<float>(ids.size())))
                    : 1;
    std::ranges::transform(ids, factors.begin() + start + first,
                           [&](int64_t id) { return id == dropped_id_ ? 0 : factor; });
  }
  return factors;
}

at::Tensor Embeddings::operator()(const PackedTokens& tokens, const at::Tensor& positions) const {
  const at::Device device = options_.device();
  at::Tensor sum = LookUp(tokens.ids);
  if (sum.dtype() != options_.dtype()) sum = kernels_->Empty(sum.sizes(), options_).copy_(sum);
  if (scale_ != 1) sum.mul_(scale_);
  if (zeroes_masked_) sum.mul_(Upload(Factors(tokens), device).unsqueeze(1));
  if (types_.defined()) kernels_->AddRows(sum, types_, Upload(tokens.type_ids, device));
  if (positions_.defined()) kernels_->AddRows(sum, positions_, positions);
  if (tasks_.defined()) sum.add_(tasks_[0]);
  return projection_ ? (*projection_)(norm_(sum)) : norm_(sum);
}

}  // namespace embank
