#include "encoder/gpu/torch_kernels.h"

#include <ATen/ops/_addmm_activation.h>
#include <ATen/ops/addmm.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/layer_norm.h>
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
    if (weights.rounding != Rounding::kInt8) return;
    const QuantizedWeights quantized = QuantizeWeights(weight_);
    weight_ = quantized.values.narrow(1, 0, weight_.size(1));
    scales_ = quantized.scales.unsqueeze(1);
  }

  at::Tensor Apply(const at::Tensor& rows, const at::Tensor& residual) const override {
    return scales_.defined() ? Multiply(RoundRows(rows), weight_.mul(scales_).t(), residual)
                             : Multiply(rows, weight_.t(), residual);
  }

 private:
  // As it ends a product, cuBLAS can add a matrix, or add a bias and then activate.
  at::Tensor Multiply(const at::Tensor& rows, const at::Tensor& weight,
                      const at::Tensor& residual) const {
    if (residual.defined())
      return bias_.defined() ? at::addmm(bias_, rows, weight).add_(residual)
                             : residual.addmm_(rows, weight);
    if (!bias_.defined()) return Activate(rows.mm(weight), activation_);
    // Its GELU is the one with tanh, and that of the same call on a CPU is not.
    const bool is_gelu = activation_ == Activation::kGeluTanh && !rows.is_cpu();
    if (is_gelu || activation_ == Activation::kRelu)
      return at::_addmm_activation(bias_, rows, weight, /*beta=*/1, /*alpha=*/1, is_gelu);
    return Activate(at::addmm(bias_, rows, weight), activation_);
  }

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
    if (shape_.rows.empty()) return ApplyToTokens(heads, rule);
    // Each sequence gets a copy of what it shares. Attention is a small part of the work.
    if (!rows_.defined()) UploadRows(heads.queries.device());
    const auto copy = [this](const at::Tensor& part) { return part.index_select(0, rows_); };
    return ApplyToTokens({copy(heads.queries), copy(heads.keys), copy(heads.values)}, rule)
        .index_select(0, first_tokens_);
  }

 private:
  void UploadRows(at::Device device) {
    std::vector<int64_t> first_tokens;
    for (int64_t token = 0; token < std::ssize(shape_.rows); ++token) {
      if (shape_.rows[token] == std::ssize(first_tokens)) first_tokens.push_back(token);
    }
    first_tokens_ = Upload(first_tokens, device);
    rows_ = Upload(shape_.rows, device);
  }

  at::Tensor ApplyToTokens(const Heads& heads, const AttentionRule& rule) {
    const at::Device device = heads.queries.device();
    if (!starts_.defined()) starts_ = Upload(shape_.starts, device).to(at::kInt);
    if (shape_.unmasked.empty()) {
      if (auto context = fused_.Apply(heads, rule, starts_, shape_.longest)) return *context;
    }
    if (!padded_) padded_.emplace(shape_, device);
    return padded_->Apply(heads, rule);
  }

  const BatchShape shape_;
  const FusedAttention fused_;
  at::Tensor starts_;
  at::Tensor rows_;
  at::Tensor first_tokens_;  // Of each row.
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

  void AddRows(const at::Tensor& rows, const at::Tensor& table,
               const at::Tensor& indices) const override {
    rows.add_(table.index_select(0, indices));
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
    const at::Tensor halves = heads.unflatten(2, {2, -1});
    const at::Tensor swapped = halves.flip(2);
    halves.mul_(rotation.cosines).addcmul_(swapped, rotation.sines);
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
