// The layers that every architecture is made of. Like LibTorch, they report errors by throwing.

#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <string>
#include <vector>

#include "base/model_spec.h"

namespace embank {

// Where a model's weights come from.
class WeightSource {
 public:
  virtual ~WeightSource() = default;

  // Returns a CPU tensor. A size of -1 in `shape` matches any.
  virtual at::Tensor Read(const std::string& name, const std::vector<int64_t>& shape) const = 0;
};

// Reads weights and puts them on a device, in the type to compute in.
struct WeightLoader {
  const WeightSource& source;
  at::TensorOptions options;

  at::Tensor Load(const std::string& name, const std::vector<int64_t>& shape) const {
    return source.Read(name, shape).to(options);
  }
};

class Linear {
 public:
  // The outputs of the layers in `names` lie side by side, each `outputs` wide.
  Linear(const WeightLoader& loader, const std::vector<std::string>& names, int64_t inputs,
         int64_t outputs, Activation activation = Activation::kIdentity, bool bias = true);

  at::Tensor operator()(const at::Tensor& rows) const;

 private:
  at::Tensor weight_;
  at::Tensor bias_;
  Activation activation_;
};

class LayerNorm {
 public:
  LayerNorm(const WeightLoader& loader, const std::string& name, int64_t width, double epsilon);

  at::Tensor operator()(const at::Tensor& rows) const;

 private:
  at::Tensor weight_;
  at::Tensor bias_;
  double epsilon_;
};

}  // namespace embank
