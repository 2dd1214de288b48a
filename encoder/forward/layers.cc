#include "encoder/forward/layers.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/index_select.h>

#include <numeric>

#include "encoder/forward/transfer.h"

namespace embank {

at::Tensor SelectRows(const Kernels& kernels, const at::Tensor& rows, const at::Tensor& indices) {
  at::Tensor selected = kernels.Empty({indices.size(0), rows.size(1)}, rows.options());
  return at::index_select_out(selected, rows, 0, indices);
}

Linear::Linear(const WeightLoader& loader, const std::vector<std::string>& names,
               const Shape& shape) {
  std::vector<at::Tensor> weights;
  std::vector<at::Tensor> biases;
  for (size_t i = 0; i < names.size(); ++i) {
    const int64_t outputs = names.size() == 1
                                ? std::reduce(shape.outputs.begin(), shape.outputs.end())
                                : shape.outputs.at(i);
    weights.push_back(loader.Load(names[i] + ".weight", {outputs, shape.inputs}));
    if (shape.bias) biases.push_back(loader.Load(names[i] + ".bias", {outputs}));
  }
  packed_ = loader.kernels.Pack({.weight = weights.size() == 1 ? weights.front() : at::cat(weights),
                                 .bias = shape.bias ? at::cat(biases) : at::Tensor(),
                                 .activation = shape.activation,
                                 .int8 = loader.int8});
}

Norm::Norm(const WeightLoader& loader, const std::string& name, int64_t width, const NormSpec& spec)
    : kernels_(&loader.kernels), weights_{.spec = spec} {
  if (name.empty()) return;
  weights_.weight = loader.Load(name + ".weight", {width});
  if (spec.bias) weights_.bias = loader.Load(name + ".bias", {width});
}

at::Tensor Norm::operator()(const at::Tensor& rows) const {
  return weights_.weight.defined() ? kernels_->Normalize(rows, weights_) : rows;
}

FeedForward::FeedForward(const WeightLoader& loader, const TransformerSpec& spec)
    : kernels_(&loader.kernels),
      expansion_(loader, spec.names.expansion,
                 {.inputs = spec.width,
                  .outputs = std::vector<int64_t>(spec.gated ? 2 : 1, spec.inner_width),
                  .bias = spec.feed_forward_bias,
                  .activation = spec.gated ? Activation::kIdentity : spec.activation}),
      contraction_(loader, {spec.names.contraction},
                   {spec.inner_width, {spec.width}, spec.feed_forward_bias}),
      gate_(spec.gated ? std::optional(spec.activation) : std::nullopt) {}

at::Tensor FeedForward::operator()(const at::Tensor& rows, const at::Tensor& residual) const {
  return contraction_(gate_ ? kernels_->Gate(expansion_(rows), *gate_) : expansion_(rows),
                      residual);
}

Convolution::Convolution(const WeightLoader& loader, const TransformerSpec& spec)
    : kernel_(spec.convolution.kernel) {
  const int64_t group = spec.width / spec.convolution.groups;
  const at::Tensor grouped =
      loader.Load(spec.names.convolution + ".weight", {spec.width, group, kernel_});
  const at::Tensor dense = grouped.new_zeros({spec.width, kernel_, spec.width});
  for (int64_t first = 0; first < spec.width; first += group) {
    dense.narrow(0, first, group)
        .narrow(2, first, group)
        .copy_(grouped.narrow(0, first, group).transpose(1, 2));
  }
  packed_ =
      loader.kernels.Pack({.weight = dense.flatten(1),
                           .bias = loader.Load(spec.names.convolution + ".bias", {spec.width}),
                           .activation = spec.convolution.activation,
                           .int8 = loader.int8});
}

at::Tensor Convolution::operator()(const at::Tensor& rows, std::span<const int64_t> starts) const {
  const int64_t zeros = rows.size(0);
  std::vector<int64_t> neighbours;
  for (size_t sequence = 0; sequence + 1 < starts.size(); ++sequence) {
    const int64_t first = starts[sequence];
    const int64_t end = starts[sequence + 1];
    for (int64_t token = first; token < end; ++token) {
      for (int64_t other = token - (kernel_ / 2); other <= token + (kernel_ / 2); ++other)
        neighbours.push_back(other >= first && other < end ? other : zeros);
    }
  }
  return packed_->Apply(at::constant_pad_nd(rows, {0, 0, 0, 1})
                            .index_select(0, Upload(neighbours, rows.device()))
                            .view({rows.size(0), kernel_ * rows.size(1)}),
                        {});
}

}  // namespace embank
