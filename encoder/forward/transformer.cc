#include "encoder/forward/transformer.h"

#include <c10/core/InferenceMode.h>

#include <algorithm>
#include <future>
#include <string>
#include <utility>

#include "encoder/forward/positions.h"
#include "encoder/forward/transfer.h"

namespace embank {

Transformer::Transformer(const TransformerSpec& spec, const WeightLoader& loader,
                         Streaming streaming)
    : spec_(spec),
      loader_(loader),
      streaming_(std::move(streaming)),
      embeddings_(loader, spec),
      convolution_norm_(loader, spec.names.convolution_norm, spec.width, spec.norm),
      final_norm_(loader, spec.names.final_norm, spec.width, spec.norm) {
  const TensorNames& names = spec.names;
  if (!names.relative_embeddings.empty()) {
    const int width = spec.relative.kind == RelativeSpec::Kind::kBias ? spec.heads : spec.width;
    relative_embeddings_ = Norm(loader, names.relative_norm, width, spec.norm)(
        loader.Load(names.relative_embeddings + ".weight", {RelativeRows(spec.relative), width}));
  }
  if (!names.convolution.empty()) convolution_.emplace(loader, spec);

  for (const LayerSpec& layer : spec.layers) {
    if (layer.rotary.base == 0 || rotary_rates_.contains(layer.rotary)) continue;
    rotary_rates_[layer.rotary] = names.rotary_rates.empty()
                                      ? RotaryRates(layer.rotary, spec.head_width)
                                      : loader.source.Read(loader.prefix + names.rotary_rates,
                                                           {spec.head_width / 2}, at::kFloat);
  }
  for (size_t layer = 0; layer < spec.layers.size() && !loader.streams; ++layer)
    blocks_.push_back(Block::Load(loader, spec, layer, relative_embeddings_));
}

std::vector<int64_t> Transformer::Positions(const PackedTokens& tokens) const {
  const int64_t skipped_id = spec_.positions_follow_id.value_or(-1);
  const BatchShape shape = tokens.Shape();
  std::vector<int64_t> positions(tokens.ids.size());
  for (int64_t sequence = 0; sequence < shape.sequences(); ++sequence) {
    int64_t position = skipped_id;
    for (int64_t token = shape.starts[sequence]; token < shape.starts[sequence + 1]; ++token) {
      const int64_t row = shape.RowOf(token);
      positions[row] = tokens.ids[row] == skipped_id ? skipped_id : ++position;
    }
  }
  return positions;
}

Layout Transformer::LayOut(const PackedTokens& tokens, const at::Tensor& positions) const {
  BatchShape shape = tokens.Shape();
  for (int64_t sequence = 0; sequence < shape.sequences(); ++sequence)
    shape.longest = std::max(shape.longest, shape.Length(sequence));
  shape.distance_rows = DistanceRows(spec_.relative, shape.longest);
  Layout layout{.attention = loader_.kernels.PlanAttention(shape)};
  for (const auto& [rotary, rates] : rotary_rates_)
    layout.rotations[rotary] =
        MakeRotation(positions, rates, loader_.options.dtype().toScalarType());
  return layout;
}

at::Tensor Transformer::Keep(const Pass& pass, const at::Tensor& rows) const {
  return rows.size(0) == pass.kept.size(0) ? rows : SelectRows(loader_.kernels, rows, pass.kept);
}

Transformer::Pass Transformer::Begin(const PackedTokens& tokens,
                                     const std::set<int>& layers) const {
  const at::Device device = loader_.options.device();
  const at::Tensor positions = Upload(Positions(tokens), device);
  Pass pass{.tokens = &tokens,
            .kept = Upload(tokens.kept, device),
            .layout = LayOut(tokens, positions),
            .states = embeddings_(tokens, positions)};
  if (layers.contains(0)) pass.wanted[0] = Keep(pass, pass.states);
  return pass;
}

void Transformer::Step(const Block& block, int layer, const std::set<int>& layers,
                       Pass& pass) const {
  const bool is_last = layer + 1 == *layers.rbegin();
  const auto needed = [&](const at::Tensor& rows) { return is_last ? Keep(pass, rows) : rows; };
  const at::Tensor context = needed(block.Attend(pass.states, pass.layout, is_last));
  at::Tensor convolved;
  if (layer == 0 && convolution_)
    convolved = needed((*convolution_)(pass.states, pass.tokens->starts));
  at::Tensor states = needed(pass.states);
  // The block may overwrite them.
  if (const auto held = pass.wanted.find(layer);
      held != pass.wanted.end() && held->second.is_same(states))
    states = loader_.kernels.Empty(states.sizes(), states.options()).copy_(states);
  at::Tensor output = block.Finish(states, context);
  if (convolved.defined()) output = convolution_norm_(output.add_(convolved));
  pass.states = std::move(output);
  if (layers.contains(layer + 1)) pass.wanted[layer + 1] = Keep(pass, pass.states);
}

void Transformer::Stream(std::span<Pass> passes, const std::set<int>& layers) const {
  const auto load = [this](int layer) {
    std::optional<Block> block;
    streaming_.beside([&] {
      const c10::InferenceMode inference;
      block = Block::Load(loader_, spec_, layer, relative_embeddings_);
    });
    return block;
  };
  const int highest = passes.empty() ? 0 : *layers.rbegin();
  std::future<std::optional<Block>> next;
  for (int layer = 0; layer < highest; ++layer) {
    const std::optional<Block> block = layer == 0 ? load(0) : next.get();
    if (layer + 1 < highest) next = std::async(std::launch::async, load, layer + 1);
    // The loader must not get this layer's memory back while a GPU still reads it.
    const auto await_device = [&] { Download(passes.front().kept.narrow(0, 0, 1)); };
    try {
      for (Pass& pass : passes) Step(*block, layer, layers, pass);
    } catch (...) {
      await_device();
      throw;
    }
    await_device();
    if (streaming_.report_progress) streaming_.report_progress();
  }
}

std::vector<HiddenStates> Transformer::Forward(std::span<const PackedTokens> passes,
                                               const std::set<int>& layers) const {
  std::vector<Pass> begun;
  std::vector<HiddenStates> results;
  for (const PackedTokens& tokens : passes) {
    Pass pass = Begin(tokens, layers);
    if (loader_.streams) {
      begun.push_back(std::move(pass));
      continue;
    }
    for (int layer = 0; layer < *layers.rbegin(); ++layer)
      Step(blocks_.at(layer), layer, layers, pass);
    results.push_back(std::move(pass.wanted));
  }
  Stream(begun, layers);
  for (Pass& pass : begun) results.push_back(std::move(pass.wanted));
  return results;
}

at::Tensor Transformer::Output(const HiddenStates& states, int layer,
                               std::optional<bool> final_norm) const {
  const at::Tensor& rows = states.at(layer);
  const bool is_normed = final_norm.value_or(layer == std::ssize(spec_.layers));
  return is_normed && rows.size(0) > 0 ? final_norm_(rows) : rows;
}

}  // namespace embank
