#include "encoder/gpu/torch_kernels.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/rms_norm.h>
#include <ATen/ops/silu.h>

#include <utility>

#include "encoder/forward/quantize.h"
#include "encoder/forward/transfer.h"
#include "encoder/gpu/padded_attention.h"

namespace embank {
namespace {

at::Tensor Activate(const at::Tensor& rows, Activation activation) {
  switch (activation) {
    case Activation::kIdentity:
      return rows;
    case Activation::kGelu:
      return at::gelu(rows);
    case Activation::kGeluTanh:
      return at::gelu(rows, "tanh");
    case Activation::kRelu:
      return rows.relu();
    case Activation::kSilu:
      return at::silu(rows);
    case Activation::kTanh:
      return rows.tanh();
    case Activation::kSigmoid:
      return rows.sigmoid();
    case Activation::kQuickGelu:
      return rows.mul(kQuickGeluSlope).sigmoid_().mul_(rows);
  }
  return rows;
}

// For int8 it rounds as the CPU's kernels do, and then multiplies in float32.
class TorchLinear final : public PackedLinear {
 public:
  explicit TorchLinear(const LinearWeights& weights)
      : weight_(weights.Joined()), bias_(weights.bias), activation_(weights.activation) {
    if (!weights.int8) return;
    const QuantizedWeights quantized = QuantizeWeights(weight_);
    weight_ = quantized.values.narrow(1, 0, weight_.size(1));
    scales_ = quantized.scales.unsqueeze(1);
  }

  at::Tensor Apply(const at::Tensor& rows, const at::Tensor& residual) const override {
    const at::Tensor product = scales_.defined()
                                   ? at::linear(RoundRows(rows), weight_.mul(scales_), bias_)
                                   : at::linear(rows, weight_, bias_);
    return residual.defined() ? product.add_(residual) : Activate(product, activation_);
  }

 private:
  at::Tensor weight_;
  at::Tensor bias_;
  Activation activation_;
  at::Tensor scales_;
};

class TorchAttention final : public Attention {
 public:
  TorchAttention(BatchShape shape, FusedAttention fused)
      : shape_(std::move(shape)), fused_(fused) {}

  at::Tensor Apply(const Heads& heads, const AttentionRule& rule, bool /*only_kept*/) override {
    const at::Device device = heads.queries.device();
    if (!starts_.defined()) starts_ = Upload(shape_.starts, device).to(at::kInt);
    if (shape_.unmasked.empty()) {
      if (auto context = fused_.Apply(heads, rule, starts_, shape_.longest)) return *context;
    }
    if (!padded_) padded_.emplace(shape_, device);
    return padded_->Apply(heads, rule);
  }

 private:
  const BatchShape shape_;
  const FusedAttention fused_;
  at::Tensor starts_;
  std::optional<PaddedAttention> padded_;
};

class TorchKernels final : public Kernels {
 public:
  explicit TorchKernels(FusedAttention fused) : fused_(fused) {}

  at::Tensor Empty(at::IntArrayRef sizes, at::TensorOptions options) const override {
    return at::empty(sizes, options);
  }

  std::unique_ptr<PackedLinear> Pack(const LinearWeights& weights) const override {
    return std::make_unique<TorchLinear>(weights);
  }

  at::Tensor Normalize(const at::Tensor& rows, const NormWeights& norm) const override {
    const auto& [weight, bias, spec] = norm;
    return spec.centered ? at::layer_norm(rows, weight.sizes(), weight, bias, spec.epsilon)
                         : at::rms_norm(rows, weight.sizes(), weight, spec.epsilon);
  }

  at::Tensor Gate(const at::Tensor& rows, Activation activation) const override {
    const std::vector<at::Tensor> halves = rows.chunk(2, 1);
    return Activate(halves[0], activation).mul(halves[1]);
  }

  void Rotate(const at::Tensor& heads, const Rotation& rotation) const override {
    const std::vector<at::Tensor> halves = heads.chunk(2, -1);
    const at::Tensor first = halves[0].clone();
    halves[0].mul_(rotation.cosines).addcmul_(halves[1], rotation.sines, -1);
    halves[1].mul_(rotation.cosines).addcmul_(first, rotation.sines);
  }

  std::unique_ptr<Attention> PlanAttention(const BatchShape& shape) const override {
    return std::make_unique<TorchAttention>(shape, fused_);
  }

 private:
  const FusedAttention fused_;
};

}  // namespace

std::unique_ptr<Kernels> MakeTorchKernels(FusedAttention fused) {
  return std::make_unique<TorchKernels>(fused);
}

}  // namespace embank
