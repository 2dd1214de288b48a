#pragma once

#include <ATen/core/Tensor.h>

#include <cstddef>
#include <memory>
#include <optional>
#include <set>
#include <span>

#include "encoder/forward/transformer.h"
#include "encoder/network/head.h"
#include "encoder/runner.h"
#include "model/spec/model_spec.h"

namespace embank {

// The type of a model's states. Only its products are narrower.
inline DType StateType(DType precision, bool is_cpu) {
  const bool is_wide = precision == DType::kInt8 || (is_cpu && precision == DType::kBfloat16);
  return is_wide ? DType::kFloat32 : precision;
}

// A model's weights on a device, in one precision: sequences to entries. Thread-safe. Like
// LibTorch, it reports errors by throwing.
class Network {
 public:
  // With `streaming`, it loads its layers for each batch, and `weights` must outlive it.
  Network(const ModelSpec& model, const WeightSource& weights, at::Device device, DType precision,
          const std::optional<Streaming>& streaming);

  // Runs up to `pass_tokens` at once, as PackingRule has it. It reorders `tasks`.
  void Run(std::span<Task> tasks, size_t pass_tokens) const;

  TableSizes tables() const;

 private:
  HiddenStates Forward(std::span<const PackedTokens> passes, const std::set<int>& layers) const;

  const DType precision_;
  const at::Device device_;
  const int64_t width_;
  const bool is_causal_;
  const std::unique_ptr<const Kernels> kernels_;
  const Transformer transformer_;
  const Head head_;
};

}  // namespace embank
