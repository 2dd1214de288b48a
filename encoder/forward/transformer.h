// The forward pass: token ids to hidden states.

#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "encoder/forward/block.h"
#include "encoder/forward/embeddings.h"
#include "encoder/forward/packed_tokens.h"
#include "model/spec/transformer_spec.h"

namespace embank {

// [kept tokens, width] by layer, 0 being the embeddings. None has been through the final norm.
using HiddenStates = std::map<int, at::Tensor>;

// For a model whose layers are loaded as they are needed.
struct Streaming {
  // Called on a thread of its own, while the device computes. It returns once `load`'s tensors are
  // ready for any thread.
  std::function<void(const std::function<void()>& load)> beside;
  std::function<void()> report_progress;
};

// Immutable once built, and thread-safe.
class Transformer {
 public:
  // If `loader` streams, its source must outlive this.
  Transformer(const TransformerSpec& spec, const WeightLoader& loader, Streaming streaming = {});

  // Stops at the highest of `layers`, and there computes little but the kept tokens. If it streams,
  // it loads each layer once for all `passes`, and holds two at a time.
  std::vector<HiddenStates> Forward(std::span<const PackedTokens> passes,
                                    const std::set<int>& layers) const;

  // `final_norm` is as in View.
  at::Tensor Output(const HiddenStates& states, int layer, std::optional<bool> final_norm) const;

  const Embeddings& embeddings() const { return embeddings_; }

 private:
  // One batch on its way through the layers.
  struct Pass {
    const PackedTokens* tokens;
    at::Tensor kept;
    Layout layout;
    at::Tensor states;
    HiddenStates wanted;
  };

  std::vector<int64_t> Positions(const PackedTokens& tokens) const;
  Layout LayOut(const PackedTokens& tokens, const at::Tensor& positions) const;
  at::Tensor Keep(const Pass& pass, const at::Tensor& rows) const;
  Pass Begin(const PackedTokens& tokens, const std::set<int>& layers) const;
  void Step(const Block& block, int layer, const std::set<int>& layers, Pass& pass) const;
  void Stream(std::span<Pass> passes, const std::set<int>& layers) const;

  TransformerSpec spec_;
  WeightLoader loader_;
  Streaming streaming_;
  Embeddings embeddings_;
  at::Tensor relative_embeddings_;
  std::map<RotarySpec, at::Tensor> rotary_rates_;
  std::vector<Block> blocks_;  // None if it streams.
  std::optional<Convolution> convolution_;
  Norm convolution_norm_;
  Norm final_norm_;
};

}  // namespace embank
