#include "encoder/forward/embeddings.h"

namespace embank {

Embeddings::Embeddings(const WeightLoader& loader, const TransformerSpec& spec)
    : kernels_(&loader.kernels),
      options_(loader.options),
      norm_(loader, spec.names.embedding_norm, spec.embedding_width, spec.norm) {
  const auto table = [&](const std::string& name, int64_t rows) {
    return name.empty() ? at::Tensor()
                        : loader.Load(name + ".weight", {rows, spec.embedding_width});
  };
  const TensorNames& names = spec.names;
  // In float32, a large vocabulary would outweigh all the layers in int8.
  words_ = loader.source.Read(loader.prefix + names.word_embeddings + ".weight",
                              {-1, spec.embedding_width},
                              loader.int8 ? options_.dtype(at::kHalf) : options_);
  types_ = table(names.type_embeddings, -1);
  positions_ = table(names.position_embeddings, spec.positions);
  tasks_ = table(names.task_embeddings, -1);
  if (!names.embedding_projection.empty()) {
    projection_ =
        Linear(loader, {names.embedding_projection}, {spec.embedding_width, {spec.width}});
  }
}

at::Tensor Embeddings::operator()(const at::Tensor& ids, const at::Tensor& type_ids,
                                  const at::Tensor& positions) const {
  at::Tensor sum = SelectRows(*kernels_, words_, ids);
  if (sum.dtype() != options_.dtype()) sum = kernels_->Empty(sum.sizes(), options_).copy_(sum);
  if (types_.defined()) sum.add_(SelectRows(*kernels_, types_, type_ids));
  if (positions_.defined()) sum.add_(SelectRows(*kernels_, positions_, positions));
  if (tasks_.defined()) sum.add_(tasks_[0]);
  return projection_ ? (*projection_)(norm_(sum)) : norm_(sum);
}

}  // namespace embank
