#include "encoder/embeddings.h"

namespace embank {

Embeddings::Embeddings(const WeightLoader& loader, const TransformerSpec& spec)
    : norm_(loader, spec.names.embedding_norm, spec.embedding_width, spec.norm) {
  const auto table = [&](const std::string& name, int64_t rows) {
    return name.empty() ? at::Tensor()
                        : loader.Load(name + ".weight", {rows, spec.embedding_width});
  };
  const TensorNames& names = spec.names;
  words_ = table(names.word_embeddings, -1);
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
  const at::Tensor sum = words_.index_select(0, ids);
  if (types_.defined()) sum.add_(types_.index_select(0, type_ids));
  if (positions_.defined()) sum.add_(positions_.index_select(0, positions));
  if (tasks_.defined()) sum.add_(tasks_[0]);
  return projection_ ? (*projection_)(norm_(sum)) : norm_(sum);
}

}  // namespace embank
