#include "encoder/forward/transformer.h"

#include <algorithm>
#include <string>

#include "encoder/forward/positions.h"
#include "encoder/forward/transfer.h"

namespace embank {

Transformer::Transformer(const TransformerSpec& spec, const WeightLoader& loader)
    : spec_(spec),
      kernels_(&loader.kernels),
      options_(loader.options),
      embeddings_(loader, spec),
      convolution_norm_(loader, spec.names.convolution_norm, spec.width, spec.norm),
      final_norm_(loader, spec.names.final_norm, spec.width, spec.norm) {
  const TensorNames& names = spec.names;
  at::Tensor relative_embeddings;
  if (spec.relative.kind != RelativeSpec::Kind::kNone) {
    const int width = spec.relative.kind == RelativeSpec::Kind::kBias ? spec.heads : spec.width;
    relative_embeddings = Norm(loader, names.relative_norm, width, spec.norm)(
        loader.Load(names.relative_embeddings + ".weight", {RelativeRows(spec.relative), width}));
  }
  if (!names.convolution.empty()) convolution_.emplace(loader, spec);

  for (size_t layer = 0; layer < spec.layers.size(); ++layer) {
    const WeightLoader own = loader.Within(names.layer + std::to_string(layer) + ".");
    blocks_.push_back({
        .attention = {own, spec, spec.layers[layer], relative_embeddings},
        .attention_output = {own,
                             {names.attention_output},
                             {spec.heads * spec.head_width, {spec.width}, spec.attention_bias}},
        .attention_norm = {own, spec.HasAttentionNorm(layer) ? names.attention_norm : "",
                           spec.width, spec.norm},
        .feed_forward = {own, spec},
        .feed_forward_norm = {own, names.feed_forward_norm, spec.width, spec.norm},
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

Layout Transformer::LayOut(const PackedTokens& tokens, const at::Tensor& positions) const {
  BatchShape shape{.starts = tokens.starts, .kept = tokens.kept};
  for (int64_t sequence = 0; sequence < shape.sequences(); ++sequence)
    shape.longest = std::max(shape.longest, shape.Length(sequence));
  shape.distance_rows = DistanceRows(spec_.relative, shape.longest);
  Layout layout{.attention = kernels_->PlanAttention(shape)};
  for (const LayerSpec& layer : spec_.layers) {
    if (layer.rotary_base == 0 || layout.rotations.contains(layer.rotary_base)) continue;
    layout.rotations[layer.rotary_base] = MakeRotation(
        positions, layer.rotary_base, spec_.head_width, options_.dtype().toScalarType());
  }
  return layout;
}

at::Tensor Transformer::Finish(const Block& block, const at::Tensor& states,
                               const at::Tensor& context) const {
  at::Tensor sum = block.attention_output(context, states);
  if (spec_.norm_first) return block.feed_forward(block.feed_forward_norm(sum), sum);
  sum = block.attention_norm(sum);
  return block.feed_forward_norm(block.feed_forward(sum, sum));
}

HiddenStates Transformer::Forward(const PackedTokens& tokens, const std::set<int>& layers) const {
  const auto upload = [this](const std::vector<int64_t>& values) {
    return Upload(values, options_.device());
  };
  const at::Tensor positions = upload(Positions(tokens));
  const at::Tensor kept = upload(tokens.kept);
  const auto keep = [&](const at::Tensor& rows) {
    return rows.size(0) == kept.size(0) ? rows : SelectRows(*kernels_, rows, kept);
  };
  const Layout layout = LayOut(tokens, positions);
  const int highest = *layers.rbegin();

  HiddenStates wanted;
  at::Tensor states = embeddings_(upload(tokens.ids), upload(tokens.type_ids), positions);
  for (int layer = 0; layer < highest; ++layer) {
    if (layers.contains(layer)) wanted[layer] = keep(states);
    const auto needed = [&](const at::Tensor& rows) {
      return layer + 1 == highest ? keep(rows) : rows;
    };
    const Block& block = blocks_.at(layer);
    const at::Tensor context = block.attention(
        spec_.norm_first ? block.attention_norm(states) : states, layout, layer + 1 == highest);
    const at::Tensor output = Finish(block, needed(states), needed(context));
    states = layer == 0 && convolution_
                 ? convolution_norm_(output.add_(needed((*convolution_)(states, tokens.starts))))
                 : output;
  }
  wanted[highest] = highest == std::ssize(blocks_) ? final_norm_(states) : keep(states);
  return wanted;
}

}  // namespace embank
