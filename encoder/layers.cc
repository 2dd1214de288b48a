#include "encoder/layers.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/conv1d.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/rms_norm.h>
#include <ATen/ops/silu.h>

#include <numeric>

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

Linear::Linear(const WeightLoader& loader, const std::vector<std::string>& names,
               const Shape& shape)
    : activation_(shape.activation) {
  std::vector<at::Tensor> weights;
  std::vector<at::Tensor> biases;
  for (size_t i = 0; i < names.size(); ++i) {
    const int64_t outputs = names.size() == 1
                                ? std::reduce(shape.outputs.begin(), shape.outputs.end())
                                : shape.outputs.at(i);
    weights.push_back(loader.Load(names[i] + ".weight", {outputs, shape.inputs}));
    if (shape.bias) biases.push_back(loader.Load(names[i] + ".bias", {outputs}));
  }
  weight_ = weights.size() == 1 ? weights.front() : at::cat(weights);
  if (shape.bias) bias_ = at::cat(biases);
}

at::Tensor Linear::operator()(const at::Tensor& rows) const {
  return ActivateInPlace(at::linear(rows, weight_, bias_), activation_);
}

Norm::Norm(const WeightLoader& loader, const std::string& name, int64_t width, const NormSpec& spec)
    : spec_(spec) {
  if (name.empty()) return;
  weight_ = loader.Load(name + ".weight", {width});
  if (spec.bias) bias_ = loader.Load(name + ".bias", {width});
}

at::Tensor Norm::operator()(const at::Tensor& rows) const {
  if (!weight_.defined()) return rows;
  return spec_.centered ? at::layer_norm(rows, weight_.sizes(), weight_, bias_, spec_.epsilon)
                        : at::rms_norm(rows, weight_.sizes(), weight_, spec_.epsilon);
}

FeedForward::FeedForward(const WeightLoader& loader, const TransformerSpec& spec)
    : expansion_(loader, spec.names.expansion,
                 {.inputs = spec.width,
                  .outputs = std::vector<int64_t>(spec.gated ? 2 : 1, spec.inner_width),
                  .bias = spec.feed_forward_bias,
                  .activation = spec.gated ? Activation::kIdentity : spec.activation}),
      contraction_(loader, {spec.names.contraction},
                   {spec.inner_width, {spec.width}, spec.feed_forward_bias}),
      gate_(spec.gated ? std::optional(spec.activation) : std::nullopt) {}

at::Tensor FeedForward::operator()(const at::Tensor& rows) const {
  if (!gate_) return contraction_(expansion_(rows));
  const std::vector<at::Tensor> halves = expansion_(rows).chunk(2, 1);
  return contraction_(ActivateInPlace(halves[0].contiguous(), *gate_).mul_(halves[1]));
}

std::vector<Run> FindRuns(std::span<const int64_t> starts) {
  std::vector<Run> runs;
  for (size_t i = 0; i + 1 < starts.size(); ++i) {
    const int64_t length = starts[i + 1] - starts[i];
    if (runs.empty() || runs.back().length != length) runs.push_back({starts[i], 0, length});
    ++runs.back().count;
  }
  return runs;
}

Convolution::Convolution(const WeightLoader& loader, const TransformerSpec& spec)
    : weight_(
          loader.Load(spec.names.convolution + ".weight",
                      {spec.width, spec.width / spec.convolution.groups, spec.convolution.kernel})),
      bias_(loader.Load(spec.names.convolution + ".bias", {spec.width})),
      spec_(spec.convolution) {}

at::Tensor Convolution::operator()(const at::Tensor& rows, std::span<const Run> runs) const {
  const at::Tensor result = rows.new_empty(rows.sizes());
  for (const Run& run : runs) {
    run.Of(result).transpose(1, 2).copy_(
        at::conv1d(run.Of(rows).transpose(1, 2), weight_, bias_, /*stride=*/1,
                   /*padding=*/(spec_.kernel - 1) / 2, /*dilation=*/1, spec_.groups));
  }
  return ActivateInPlace(result, spec_.activation);
}

}  // namespace embank
