// The innermost loops. Highway compiles them for each family of vector instructions, and the best
// that the processor has is chosen when the program runs.
//
// Each row, or column of a softmax, gets the same bits whatever else is in the call. A NaN in gives
// a NaN out.

#pragma once

#include <cstdint>

#include "model/spec/transformer_spec.h"

namespace embank {

// Where a product goes: result = activation(product + bias + addend).
struct ProductOutput {
  int64_t rows = 0;
  int64_t columns = 0;  // A multiple of Simd::lanes.
  float* result = nullptr;
  int64_t stride = 0;             // Between rows of `result`, and of `addend`.
  const float* addend = nullptr;  // May be null, or `result`.
  const float* bias = nullptr;    // May be null.
  Activation activation = Activation::kIdentity;
};

// The right side of a product, in panels of Simd::panel_columns.
template <typename T>
struct Panels {
  const T* values = nullptr;
  int64_t depth = 0;
  int64_t depth_stride = 0;
  int64_t panel_stride = 0;
  // The bytes after the last panel that the next call will need. They are prefetched meanwhile.
  int64_t next_bytes = 0;
};

struct FloatProduct {
  const float* left = nullptr;
  int64_t row_stride = 0;
  int64_t depth_stride = 1;
  Panels<float> right;
  ProductOutput output;
};

// A quantized row's values are `least + step * byte`.
struct RowScale {
  float least;
  float step;
};

// In products of 8 and 16 bits, the depth is a multiple of so many bytes, and the left side has
// room to be read up to a multiple of so many rows.
inline constexpr int64_t kNarrowDepthBytes = 64;
inline constexpr int64_t kNarrowRows = 32;

struct Int8Product {
  const uint8_t* left = nullptr;  // [rows, depth]
  const RowScale* row_scales = nullptr;
  // As QuantizeWeights gives them. Each column's weights come four at a time, and `depth_stride`
  // lies between one four and the next.
  Panels<int8_t> right;
  const float* column_scales = nullptr;
  const float* column_sums = nullptr;  // Scaled.
  ProductOutput output;
};

// It adds in float32.
struct Bfloat16Product {
  const uint16_t* left = nullptr;  // [rows, depth]
  Panels<uint16_t> right;          // As for int8, but two at a time.
  ProductOutput output;
};

enum class StoredType : uint8_t { kFloat32, kFloat16, kBfloat16 };

struct Simd {
  int64_t lanes;
  int64_t panel_columns;

  void (*multiply)(const FloatProduct& product);
  void (*multiply_int8)(const Simd& self, const Int8Product& product);
  void (*multiply_bfloat16)(const Simd& self, const Bfloat16Product& product);
  // These write a product's output from `row` and `column` on, given a square of kNarrowRows sums.
  void (*finish_int8)(const Int8Product& product, int64_t row, int64_t column, const int32_t* sums);
  void (*finish_bfloat16)(const Bfloat16Product& product, int64_t row, int64_t column,
                          const float* sums);
  void (*to_bfloat16)(const float* row, int64_t width, uint16_t* result);
  void (*add_row)(const float* more, int64_t width, float* row);
  RowScale (*quantize)(const float* row, int64_t width, uint8_t* bytes);
  // `bias` may be null.
  void (*normalize)(const float* row, int64_t width, const float* weight, const float* bias,
                    const NormSpec& spec, float* result);
  // `row` has twice the width of `result`.
  void (*gate)(const float* row, int64_t width, Activation activation, float* result);
  // Gives `result` [width, count] a column for each of `rows`. `count` is a multiple of `lanes`.
  void (*transpose)(const float* const* rows, int64_t count, int64_t width, float* result);
  // Makes a panel [depth, panel_columns] of as many `rows`, from their value `first` on.
  void (*widen_panel)(const void* const* rows, StoredType type, int64_t first, int64_t depth,
                      float* panel);
  // Replaces each by limit * tanh(score / limit). `count` is a multiple of `lanes`.
  void (*limit_scores)(float* scores, int64_t count, float limit);
  // Replaces each of `scores` [rows, columns] by exp(scale * (score - its column's greatest)), and
  // gives the reciprocal of each column's sum. `columns` is a multiple of `lanes`.
  void (*softmax)(float* scores, int64_t rows, int64_t columns, float scale, float* reciprocals);
};

const Simd& ChooseSimd();

inline int64_t RoundUp(int64_t count, int64_t multiple) {
  return (count + multiple - 1) / multiple * multiple;
}

}  // namespace embank
