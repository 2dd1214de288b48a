#include "encoder/layers.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/silu.h>

namespace embank {
namespace {

at::Tensor ActivateInPlace(at::Tensor rows, Activation activation) {
  switch (activation) {
    case Activation::kIdentity:
      return rows;
    case Activation::kGelu:
      return at::gelu_(rows);
    case Activation::kGeluTanh:
      return at::gelu_(rows, "tanh");
    case Activation::kRelu:
      return rows.relu_();
    case Activation::kSilu:
      return at::silu_(rows);
    case Activation::kTanh:
      return rows.tanh_();
    case Activation::kSigmoid:
      return rows.sigmoid_();
  }
  return rows;
}

}  // namespace

Linear::Linear(const WeightLoader& loader, const std::vector<std::string>& names, int64_t inputs,
               int64_t outputs, Activation activation, bool bias)
    : activation_(activation) {
  std::vector<at::Tensor> weights;
  std::vector<at::Tensor> biases;
  for (const std::string& name : names) {
    weights.push_back(loader.Load(name + ".weight", {outputs, inputs}));
    if (bias) biases.push_back(loader.Load(name + ".bias", {outputs}));
  }
  weight_ = weights.size() == 1 ? weights.front() : at::cat(weights);
  if (bias) bias_ = at::cat(biases);
}

at::Tensor Linear::operator()(const at::Tensor& rows) const {
  return ActivateInPlace(at::linear(rows, weight_, bias_), activation_);
}

LayerNorm::LayerNorm(const WeightLoader& loader, const std::string& name, int64_t width,
                     double epsilon)
    : weight_(loader.Load(name + ".weight", {width})),
      bias_(loader.Load(name + ".bias", {width})),
      epsilon_(epsilon) {}

at::Tensor LayerNorm::operator()(const at::Tensor& rows) const {
  return at::layer_norm(rows, weight_.sizes(), weight_, bias_, epsilon_);
}

}  // namespace embank
