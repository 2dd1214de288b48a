#include "encoder/cpu/cpu_kernels.h"

#include "encoder/cpu/amx.h"
#include "encoder/cpu/attention.h"
#include "encoder/cpu/buffers.h"
#include "encoder/cpu/linear.h"
#include "encoder/cpu/simd.h"
#include "encoder/cpu/threads.h"

namespace embank {
namespace {

class CpuKernels final : public Kernels {
 public:
  at::Tensor Empty(at::IntArrayRef sizes, at::TensorOptions options) const override {
    return RecycledTensor(sizes, options.dtype().toScalarType());
  }

  bool TakesMappedWeights() const override { return true; }

  std::unique_ptr<PackedLinear> Pack(const LinearWeights& weights) const override {
    return PackForCpu(simd_, weights);
  }

  void AddRows(const at::Tensor& rows, const at::Tensor& table,
               const at::Tensor& indices) const override {
    const int64_t width = rows.size(1);
    const int64_t table_rows = table.size(0);
    const auto* const from = table.const_data_ptr<float>();
    auto* to = rows.mutable_data_ptr<float>();
    for (const int64_t index : std::span(indices.const_data_ptr<int64_t>(), indices.numel())) {
      TORCH_CHECK(index >= 0 && index < table_rows, "an embedding table has no row ", index);
      simd_.add_row(from + (index * width), width, to);
      to += width;
    }
  }

  at::Tensor Normalize(const at::Tensor& rows, const NormWeights& norm) const override {
    const at::Tensor result = RecycledTensor(rows.sizes());
    const int64_t width = rows.size(-1);
    const int64_t from_stride = rows.stride(0);
    const int64_t to_stride = result.stride(0);
    const auto* const from = rows.const_data_ptr<float>();
    const auto* const weight = norm.weight.const_data_ptr<float>();
    const auto* const bias = norm.bias.defined() ? norm.bias.const_data_ptr<float>() : nullptr;
    auto* const to = result.mutable_data_ptr<float>();
    ParallelForRows(rows.size(0), [&](int64_t row) {
      for (int64_t first = 0; first < to_stride; first += width) {
        simd_.normalize(from + (row * from_stride) + first, width, weight, bias, norm.spec,
                        to + (row * to_stride) + first);
      }
    });
    return result;
  }

  at::Tensor Gate(const at::Tensor& rows, Activation activation) const override {
    const int64_t width = rows.size(1) / 2;
    const at::Tensor result = RecycledTensor({rows.size(0), width});
    const auto* const from = rows.const_data_ptr<float>();
    auto* const to = result.mutable_data_ptr<float>();
    ParallelForRows(rows.size(0), [&](int64_t row) {
      simd_.gate(from + (2 * row * width), width, activation, to + (row * width));
    });
    return result;
  }

  void Rotate(const at::Tensor& heads, const Rotation& rotation) const override {
    const int64_t half = heads.size(2) / 2;
    TORCH_CHECK(2 * half == heads.size(2), "rotary embeddings need heads of even width");
    const int64_t count = heads.size(1);
    const int64_t stride = heads.stride(0);
    auto* const values = heads.mutable_data_ptr<float>();
    const auto* const cosines = rotation.cosines.const_data_ptr<float>();
    const auto* const sines = rotation.sines.const_data_ptr<float>();
    ParallelForRows(heads.size(0), [&](int64_t token) {
      for (int64_t head = 0; head < count; ++head) {
        float* const xs = values + (token * stride) + (2 * head * half);
        float* const ys = xs + half;
        for (int64_t i = 0; i < half; ++i) {
          const float x = xs[i];
          const float cosine = cosines[(token * half) + i];
          const float sine = sines[(((2 * token) + 1) * half) + i];
          xs[i] = (x * cosine) - (ys[i] * sine);
          ys[i] = (ys[i] * cosine) + (x * sine);
        }
      }
    });
  }

  std::unique_ptr<Attention> PlanAttention(const BatchShape& shape) const override {
    return PlanCpuAttention(simd_, shape);
  }

 private:
  const Simd simd_ = WithAmx(ChooseSimd());
};

}  // namespace

std::unique_ptr<Kernels> MakeCpuKernels() { return std::make_unique<CpuKernels>(); }

}  // namespace embank
