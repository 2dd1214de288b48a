#include "encoder/forward/layers.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/index_select.h>

#include <algorithm>
#include <numeric>

#include "encoder/forward/mapped_tensor.h"
#include "encoder/forward/transfer.h"

namespace embank {

at::Tensor WeightLoader::Map(const std::string& name, const std::vector<int64_t>& shape) const {
  const at::Tensor mapped = maps ? source.Map(prefix + name, shape) : at::Tensor();
  // Float32 that stays is quicker to multiply by once it is packed.
  return mapped.defined() && (streams || mapped.element_size() == 2) ? mapped : at::Tensor();
}

at::Tensor SelectRows(const Kernels& kernels, const at::Tensor& rows, const at::Tensor& indices) {
  at::Tensor selected = kernels.Empty({indices.size(0), rows.size(1)}, rows.options());
  return at::index_select_out(selected, rows, 0, indices);
}

Linear::Linear(const WeightLoader& loader, const std::vector<std::string>& names,
               const Shape& shape) {
  const auto outputs = [&](size_t part) {
    return names.size() == 1 ? std::reduce(shape.outputs.begin(), shape.outputs.end())
                             : shape.outputs.at(part);
  };
  LinearWeights weights{
      .activation = shape.activation,
      .rounding = loader.rounding,
      .are_mapped = loader.rounding == Rounding::kNone && loader.kernels.TakesMappedWeights()};
  std::vector<at::Tensor>& parts = weights.parts;
  for (size_t i = 0; i < names.size() && weights.are_mapped; ++i) {
    parts.push_back(loader.Map(names[i] + ".weight", {outputs(i), shape.inputs}));
    weights.are_mapped = parts[i].defined() && parts[i].dtype() == parts[0].dtype();
  }
  parts.resize(names.size());
  std::vector<at::Tensor> biases;
  for (size_t i = 0; i < names.size(); ++i) {
    if (!weights.are_mapped)
      parts[i] = loader.Load(names[i] + ".weight", {outputs(i), shape.inputs});
    ReadIn(parts[i]);
    if (shape.bias) biases.push_back(loader.Load(names[i] + ".bias", {outputs(i)}));
  }
  if (shape.bias) weights.bias = at::cat(biases);
  if (shape.swaps_halves) {
    parts = parts.front().chunk(2);
    std::ranges::reverse(parts);
  }
  packed_ = loader.kernels.Pack(weights);
}

Norm::Norm(const WeightLoader& loader, const std::string& name, int64_t width, const NormSpec& spec)
    : kernels_(&loader.kernels), weights_{.spec = spec} {
  if (name.empty()) return;
  weights_.weight = loader.Load(name + ".weight", {width});
  if (spec.adds_one) weights_.weight.add_(1);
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
                  .activation = spec.gated ? Activation::kIdentity : spec.activation,
                  .swaps_halves = spec.gate_is_second}),
      contraction_(loader, {spec.names.contraction},
                   {spec.inner_width, {spec.width}, spec.contraction_bias}),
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
      loader.kernels.Pack({.parts = {dense.flatten(1)},
                           .bias = loader.Load(spec.names.convolution + ".bias", {spec.width}),
                           .activation = spec.convolution.activation,
                           .rounding = loader.rounding});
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
