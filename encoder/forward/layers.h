// The layers that every architecture is made of.

#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "encoder/forward/kernels.h"
#include "model/spec/transformer_spec.h"

namespace embank {

// Where a model's weights come from.
class WeightSource {
 public:
  virtual ~WeightSource() = default;

  // Returns a dense tensor with `options`. A size of -1 in `shape` matches any.
  virtual at::Tensor Read(const std::string& name, const std::vector<int64_t>& shape,
                          at::TensorOptions options) const = 0;

  // The tensor as it lies in its file, for mapped_tensor.h. Undefined if it can't be used so.
  virtual at::Tensor Map(const std::string& /*name*/, const std::vector<int64_t>& /*shape*/) const {
    return {};
  }
};

// What layers are built from. `kernels` must outlive them.
struct WeightLoader {
  const WeightSource& source;
  const Kernels& kernels;
  at::TensorOptions options;  // The device, and the type to compute in.
  std::string prefix;         // Before every name.
  Rounding rounding = Rounding::kNone;
  bool maps = false;     // Weights may stay in their file.
  bool streams = false;  // Each layer is loaded for one use.

  WeightLoader Within(const std::string& part) const {
    return {source, kernels, options, prefix + part, rounding, maps, streams};
  }

  at::Tensor Load(const std::string& name, const std::vector<int64_t>& shape) const {
    return source.Read(prefix + name, shape, options);
  }

  // Undefined unless it is better mapped than loaded.
  at::Tensor Map(const std::string& name, const std::vector<int64_t>& shape) const;
};

at::Tensor SelectRows(const Kernels& kernels, const at::Tensor& rows, const at::Tensor& indices);

class Linear {
 public:
  struct Shape {
    int64_t inputs;
    std::vector<int64_t> outputs;  // Side by side: one for each name, or all under one name.
    bool bias = true;
    Activation activation = Activation::kIdentity;
    bool swaps_halves = false;  // Of its one weight, which has no bias.
  };

  Linear(const WeightLoader& loader, const std::vector<std::string>& names, const Shape& shape);

  at::Tensor operator()(const at::Tensor& rows, const at::Tensor& residual = {}) const {
    return packed_->Apply(rows, residual);
  }

 private:
  std::shared_ptr<const PackedLinear> packed_;
};

// Over the last axis. Without a name, it changes nothing.
class Norm {
 public:
  Norm(const WeightLoader& loader, const std::string& name, int64_t width, const NormSpec& spec);

  at::Tensor operator()(const at::Tensor& rows) const;

 private:
  const Kernels* kernels_;
  NormWeights weights_;
};

class FeedForward {
 public:
  FeedForward(const WeightLoader& loader, const TransformerSpec& spec);

  at::Tensor operator()(const at::Tensor& rows, const at::Tensor& residual) const;

 private:
  const Kernels* kernels_;
  Linear expansion_;
  Linear contraction_;
  std::optional<Activation> gate_;
};

// Along each sequence, with zeros past its ends. It is a linear layer over each token's neighbours.
class Convolution {
 public:
  Convolution(const WeightLoader& loader, const TransformerSpec& spec);

  at::Tensor operator()(const at::Tensor& rows, std::span<const int64_t> starts) const;

 private:
  int kernel_;
  std::unique_ptr<const PackedLinear> packed_;
};

}  // namespace embank
