#include "encoder/transformer.h"

#include <ATen/ops/tensor.h>

#include <string>

#include "encoder/attention.h"

namespace embank {
namespace {

at::Tensor LookUp(const at::Tensor& table, const std::vector<int64_t>& rows) {
  return table.index_select(0, at::tensor(rows, at::kLong).to(table.device()));
}

}  // namespace

Transformer::Transformer(const TransformerSpec& spec, const WeightLoader& loader)
    : spec_(spec),
      embedding_norm_(loader, spec.names.prefix + spec.names.embedding_norm, spec.width,
                      spec.norm_epsilon) {
  const TensorNames& names = spec.names;
  const auto table = [&](const std::string& name, int64_t rows) {
    return loader.Load(names.prefix + name + ".weight", {rows, spec.width});
  };
  word_embeddings_ = table(names.word_embeddings, -1);
  position_embeddings_ = table(names.position_embeddings, spec.positions);
  if (!names.type_embeddings.empty()) type_embeddings_ = table(names.type_embeddings, -1);

  for (int layer = 0; layer < spec.layers; ++layer) {
    const std::string at = names.prefix + names.layer + std::to_string(layer) + ".";
    blocks_.push_back({
        .qkv =
            {loader, {at + names.query, at + names.key, at + names.value}, spec.width, spec.width},
        .attention_output = {loader, {at + names.attention_output}, spec.width, spec.width},
        .attention_norm = {loader, at + names.attention_norm, spec.width, spec.norm_epsilon},
        .expansion =
            {loader, {at + names.expansion}, spec.width, spec.inner_width, spec.activation},
        .contraction = {loader, {at + names.contraction}, spec.inner_width, spec.width},
        .output_norm = {loader, at + names.output_norm, spec.width, spec.norm_epsilon},
    });
  }
}

std::vector<int64_t> Transformer::Positions(const PackedTokens& tokens) const {
  const int64_t skipped_id = spec_.positions_follow_id.value_or(-1);
  std::vector<int64_t> positions;
  positions.reserve(tokens.ids.size());
  for (size_t sequence = 0; sequence + 1 < tokens.starts.size(); ++sequence) {
    int64_t position = skipped_id;
    for (int64_t i = tokens.starts[sequence]; i < tokens.starts[sequence + 1]; ++i) {
      positions.push_back(tokens.ids[i] == skipped_id ? skipped_id : ++position);
    }
  }
  return positions;
}

at::Tensor Transformer::Embed(const PackedTokens& tokens) const {
  const at::Tensor sum = LookUp(word_embeddings_, tokens.ids);
  if (type_embeddings_.defined()) sum.add_(LookUp(type_embeddings_, tokens.type_ids));
  return embedding_norm_(sum.add_(LookUp(position_embeddings_, Positions(tokens))));
}

HiddenStates Transformer::Forward(const PackedTokens& tokens, const std::set<int>& layers) const {
  HiddenStates kept;
  at::Tensor states = Embed(tokens);
  for (int layer = 0;; ++layer) {
    if (layers.contains(layer)) kept[layer] = states;
    if (kept.size() == layers.size()) return kept;
    const Block& block = blocks_.at(layer);
    const at::Tensor context = Attend(block.qkv(states), tokens.starts, spec_.heads);
    states = block.attention_norm(block.attention_output(context).add_(states));
    states = block.output_norm(block.contraction(block.expansion(states)).add_(states));
  }
}

}  // namespace embank
