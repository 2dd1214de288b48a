#include "encoder/cpu/linear.h"

#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/zeros.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

#include "encoder/cpu/buffers.h"
#include "encoder/cpu/threads.h"
#include "encoder/forward/quantize.h"

namespace embank {
namespace {

// A thread takes one strip of outputs for one block of rows. The strip's weights stay in its L2
// cache while the rows pass by, and meanwhile the next are prefetched.
constexpr int64_t kStripColumns = 64;
constexpr int64_t kBlockRows = 288;
static_assert(kBlockRows % kNarrowRows == 0);
// Deeper float32 weights are taken in slices, which leaves the cache room and rounds less.
constexpr int64_t kSliceDepth = 384;

class StripedLinear : public PackedLinear {
 protected:
  struct Strip {
    int64_t first_row;
    int64_t first_column;
    ProductOutput output;
  };

  StripedLinear(const Simd& simd, const LinearWeights& weights)
      : simd_(simd),
        inputs_(weights.parts.front().size(1)),
        outputs_(std::transform_reduce(weights.parts.begin(), weights.parts.end(), int64_t{0},
                                       std::plus(),
                                       [](const at::Tensor& part) { return part.size(0); })),
        strips_(RoundUp(outputs_, kStripColumns) / kStripColumns),
        activation_(weights.activation),
        bias_(weights.bias.defined() ? Widen(weights.bias) : at::Tensor()) {}

  at::Tensor ForEachStrip(int64_t rows, int64_t block_rows, const at::Tensor& residual,
                          absl::FunctionRef<void(const Strip&)> multiply) const {
    const int64_t stride = RoundUp(outputs_, simd_.lanes);
    const at::Tensor addend = residual.defined() ? Widen(residual) : residual;
    const at::Tensor result = addend.defined() ? addend : RecycledTensor({rows, stride});
    const auto at = [](const at::Tensor& values, int64_t offset) {
      return values.defined() ? values.const_data_ptr<float>() + offset : nullptr;
    };
    ParallelFor(RoundUp(rows, block_rows) / block_rows * strips_, [&](int64_t index) {
      const int64_t row = index / strips_ * block_rows;
      const int64_t column = index % strips_ * kStripColumns;
      multiply({row,
                column,
                {.rows = std::min(block_rows, rows - row),
                 .columns = std::min(kStripColumns, stride - column),
                 .result = result.mutable_data_ptr<float>() + (row * stride) + column,
                 .stride = stride,
                 .addend = at(addend, (row * stride) + column),
                 .bias = at(bias_, column),
                 .activation = activation_}});
    });
    return stride == outputs_ ? result : result.narrow(1, 0, outputs_).contiguous();
  }

  // Adds the product of one slice, whose weights are [panel, depth, column], to the strip's sums.
  void MultiplySlice(const at::Tensor& rows, const Strip& strip, int64_t first,
                     const float* weights, int64_t next_bytes) const {
    const int64_t depth = std::min(kSliceDepth, inputs_ - first);
    FloatProduct product{.left = rows.const_data_ptr<float>() + (strip.first_row * inputs_) + first,
                         .row_stride = inputs_,
                         .right = {.values = weights,
                                   .depth = depth,
                                   .depth_stride = simd_.panel_columns,
                                   .panel_stride = depth * simd_.panel_columns,
                                   .next_bytes = next_bytes},
                         .output = strip.output};
    if (first > 0) {
      product.output.addend = product.output.result;
      product.output.bias = nullptr;
    }
    if (first + depth < inputs_) product.output.activation = Activation::kIdentity;
    simd_.multiply(product);
  }

  // Interleaves `columns` rows of `from`, each `depth` cells of four bytes and `stride` apart.
  void PackPanels(const void* from, int64_t columns, int64_t depth, int64_t stride,
                  void* to) const {
    constexpr size_t kCell = 4;
    const int64_t width = simd_.panel_columns;
    for (int64_t first = 0; first < columns; first += width) {
      for (int64_t step = 0; step < depth; ++step) {
        for (int64_t column = first; column < std::min(first + width, columns); ++column) {
          std::memcpy(static_cast<char*>(to) +
                          (kCell * ((first * depth) + (step * width) + column - first)),
                      static_cast<const char*>(from) + (kCell * ((column * stride) + step)), kCell);
        }
      }
    }
  }

  // The weights of the strip at `column`, with zeros up to `depth`.
  at::Tensor StripOf(const at::Tensor& weights, int64_t column, int64_t depth) const {
    return at::constant_pad_nd(weights.slice(0, column, column + kStripColumns),
                               {0, depth - inputs_});
  }

  // Of the strip at `column`, in `packed` [panel, cell, column] with cells of four bytes.
  template <typename T>
  Panels<T> NarrowPanels(const at::Tensor& packed, int64_t column, int64_t depth) const {
    const int64_t bytes = packed.element_size();
    return {.values = static_cast<const T*>(packed.const_data_ptr()) + (column * depth),
            .depth = depth,
            .depth_stride = 4 / bytes * simd_.panel_columns,
            .panel_stride = depth * simd_.panel_columns,
            .next_bytes = column + kStripColumns < outputs_ ? depth * kStripColumns * bytes : 0};
  }

  const Simd& simd_;
  const int64_t inputs_;
  const int64_t outputs_;
  const int64_t strips_;

 private:
  // To whole vectors.
  at::Tensor Widen(const at::Tensor& values) const {
    const int64_t missing = RoundUp(outputs_, simd_.lanes) - outputs_;
    return missing == 0 ? values.contiguous() : at::constant_pad_nd(values, {0, missing});
  }

  const Activation activation_;
  const at::Tensor bias_;
};

class FloatLinear final : public StripedLinear {
 public:
  FloatLinear(const Simd& simd, const LinearWeights& weights)
      : StripedLinear(simd, weights),
        packed_(at::zeros(strips_ * kStripColumns * inputs_, at::kFloat)) {
    const at::Tensor dense = weights.Joined().contiguous();
    ParallelFor(strips_, [&](int64_t strip) {
      const int64_t column = strip * kStripColumns;
      for (int64_t first = 0; first < inputs_; first += kSliceDepth) {
        PackPanels(dense.const_data_ptr<float>() + (column * inputs_) + first,
                   std::min(kStripColumns, outputs_ - column),
                   std::min(kSliceDepth, inputs_ - first), inputs_,
                   packed_.mutable_data_ptr<float>() + Offset(column, first));
      }
    });
  }

  at::Tensor Apply(const at::Tensor& rows, const at::Tensor& residual) const override {
    const at::Tensor dense = rows.contiguous();
    return ForEachStrip(rows.size(0), kBlockRows, residual, [&](const Strip& strip) {
      for (int64_t first = 0; first < inputs_; first += kSliceDepth) {
        const int64_t offset = Offset(strip.first_column, first);
        const int64_t count = std::min(kSliceDepth, inputs_ - first) * kStripColumns;
        MultiplySlice(dense, strip, first, packed_.const_data_ptr<float>() + offset,
                      std::min(count, packed_.numel() - offset - count) * packed_.element_size());
      }
    });
  }

 private:
  int64_t Offset(int64_t column, int64_t depth) const {
    return (column * inputs_) + (depth * kStripColumns);
  }

  const at::Tensor packed_;  // [strip, slice, panel, depth, column]
};

// It widens and packs each slice just before its use, and so gives the same bits as FloatLinear.
class MappedLinear final : public StripedLinear {
 public:
  MappedLinear(const Simd& simd, const LinearWeights& weights)
      : StripedLinear(simd, weights), parts_(weights.parts) {
    const at::ScalarType type = parts_.front().scalar_type();
    type_ = type == at::kFloat  ? StoredType::kFloat32
            : type == at::kHalf ? StoredType::kFloat16
                                : StoredType::kBfloat16;
    for (const at::Tensor& part : parts_) {
      const auto* const values = static_cast<const char*>(part.const_data_ptr());
      for (int64_t row = 0; row < part.size(0); ++row)
        rows_.push_back(values + (row * inputs_ * part.element_size()));
    }
    // The columns past the last output repeat it, and are dropped.
    rows_.resize(strips_ * kStripColumns, rows_.back());
  }

  at::Tensor Apply(const at::Tensor& rows, const at::Tensor& residual) const override {
    const at::Tensor dense = rows.contiguous();
    // Each block of rows widens the weights anew.
    return ForEachStrip(rows.size(0), 2 * kBlockRows, residual, [&](const Strip& strip) {
      alignas(64) std::array<float, kSliceDepth * kStripColumns> slice;
      for (int64_t first = 0; first < inputs_; first += kSliceDepth) {
        const int64_t depth = std::min(kSliceDepth, inputs_ - first);
        for (int64_t column = 0; column < strip.output.columns; column += simd_.panel_columns) {
          simd_.widen_panel(&rows_[strip.first_column + column], type_, first, depth,
                            &slice[column * depth]);
        }
        MultiplySlice(dense, strip, first, slice.data(), 0);
      }
    });
  }

 private:
  const std::vector<at::Tensor> parts_;
  StoredType type_;
  std::vector<const void*> rows_;  // The weights of each output.
};

class Int8Linear final : public StripedLinear {
 public:
  Int8Linear(const Simd& simd, const LinearWeights& weights)
      : StripedLinear(simd, weights),
        depth_(RoundUp(inputs_, kNarrowDepthBytes)),
        packed_(at::zeros(strips_ * kStripColumns * depth_, at::kChar)),
        scales_(strips_ * kStripColumns),
        sums_(scales_.size()) {
    const at::Tensor joined = weights.Joined();
    ParallelFor(strips_, [&](int64_t strip) {
      const int64_t first = strip * kStripColumns;
      const auto [values, scales] = QuantizeWeights(StripOf(joined, first, depth_));
      PackPanels(values.const_data_ptr(), values.size(0), depth_ / 4, depth_ / 4,
                 packed_.mutable_data_ptr<int8_t>() + (first * depth_));
      for (int64_t i = 0; i < values.size(0); ++i) {
        const int8_t* const column = values.const_data_ptr<int8_t>() + (i * depth_);
        scales_[first + i] = scales.const_data_ptr<float>()[i];
        sums_[first + i] = scales_[first + i] * std::accumulate(column, column + depth_, 0);
      }
    });
  }

  at::Tensor Apply(const at::Tensor& rows, const at::Tensor& residual) const override {
    const at::Tensor dense = rows.contiguous();
    // The bytes past a row's inputs meet only zeros.
    const at::Tensor bytes =
        RecycledTensor({RoundUp(rows.size(0), kNarrowRows), depth_}, at::kByte);
    const at::Tensor scales = RecycledTensor({rows.size(0), sizeof(RowScale)}, at::kByte);
    auto* const left = bytes.mutable_data_ptr<uint8_t>();
    auto* const row_scales = static_cast<RowScale*>(scales.mutable_data_ptr());
    const auto* const values = dense.const_data_ptr<float>();
    ParallelForRows(rows.size(0), [&](int64_t row) {
      row_scales[row] = simd_.quantize(values + (row * inputs_), inputs_, left + (row * depth_));
    });
    return ForEachStrip(rows.size(0), kBlockRows, residual, [&](const Strip& strip) {
      const int64_t column = strip.first_column;
      simd_.multiply_int8(simd_, {.left = left + (strip.first_row * depth_),
                                  .row_scales = row_scales + strip.first_row,
                                  .right = NarrowPanels<int8_t>(packed_, column, depth_),
                                  .column_scales = &scales_[column],
                                  .column_sums = &sums_[column],
                                  .output = strip.output});
    });
  }

 private:
  const int64_t depth_;
  const at::Tensor packed_;  // [panel, depth / 4, column, 4]
  std::vector<float> scales_;
  std::vector<float> sums_;
};

class Bfloat16Linear final : public StripedLinear {
 public:
  Bfloat16Linear(const Simd& simd, const LinearWeights& weights)
      : StripedLinear(simd, weights),
        depth_(RoundUp(inputs_, kNarrowDepthBytes / 2)),
        packed_(at::zeros(strips_ * kStripColumns * depth_, at::kBFloat16)) {
    const at::Tensor joined = weights.Joined();
    ParallelFor(strips_, [&](int64_t strip) {
      const int64_t first = strip * kStripColumns;
      const at::Tensor values = StripOf(joined, first, depth_).to(at::kBFloat16).contiguous();
      PackPanels(values.const_data_ptr(), values.size(0), depth_ / 2, depth_ / 2,
                 packed_.mutable_data_ptr<at::BFloat16>() + (first * depth_));
    });
  }

  at::Tensor Apply(const at::Tensor& rows, const at::Tensor& residual) const override {
    const at::Tensor dense = rows.contiguous();
    const at::Tensor narrow =
        RecycledTensor({RoundUp(rows.size(0), kNarrowRows), depth_}, at::kBFloat16);
    auto* const left = static_cast<uint16_t*>(narrow.mutable_data_ptr());
    const auto* const values = dense.const_data_ptr<float>();
    ParallelForRows(rows.size(0), [&](int64_t row) {
      simd_.to_bfloat16(values + (row * inputs_), inputs_, left + (row * depth_));
      std::fill_n(left + (row * depth_) + inputs_, depth_ - inputs_, 0);
    });
    return ForEachStrip(rows.size(0), kBlockRows, residual, [&](const Strip& strip) {
      simd_.multiply_bfloat16(simd_,
                              {.left = left + (strip.first_row * depth_),
                               .right = NarrowPanels<uint16_t>(packed_, strip.first_column, depth_),
                               .output = strip.output});
    });
  }

 private:
  const int64_t depth_;
  const at::Tensor packed_;  // [panel, depth / 2, column, 2]
};

}  // namespace

std::unique_ptr<PackedLinear> PackForCpu(const Simd& simd, const LinearWeights& weights) {
  if (weights.rounding == Rounding::kInt8) return std::make_unique<Int8Linear>(simd, weights);
  if (weights.rounding == Rounding::kBfloat16)
    return std::make_unique<Bfloat16Linear>(simd, weights);
  if (weights.are_mapped) return std::make_unique<MappedLinear>(simd, weights);
  return std::make_unique<FloatLinear>(simd, weights);
}

}  // namespace embank
