// Products in 8 and 16 bits on Intel's matrix unit, AMX.
//
// It has eight tiles of 16 rows of 64 bytes. One instruction adds the product of two tiles to a
// third, and wants its right side in cells of four bytes, as Panels has them.

#pragma once

#include <array>
#include <cstdint>
#include <type_traits>

#include "encoder/cpu/simd.h"

namespace embank {

// `vectors` with its narrow products on AMX, if this process may use that.
Simd WithAmx(const Simd& vectors);

// `Tiles` has the instructions, or in the tests a model of them. Panels must be a multiple of 16
// columns wide.
template <typename Tiles, typename Product>
void MultiplyOnTiles(const Simd& simd, const Product& product) {
  constexpr bool kIsInt8 = std::is_same_v<Product, Int8Product>;
  constexpr int64_t kTile = 16;  // Rows, and cells in a row.
  constexpr int64_t kCell = 4;
  constexpr int64_t kValue = sizeof(*product.left);
  static_assert(kNarrowRows == 2 * kTile && kNarrowDepthBytes == kTile * kCell);
  const auto& right = product.right;
  const int64_t left_stride = right.depth * kValue;
  const int64_t right_stride = right.depth_stride * kValue;
  const auto weights_of = [&](int64_t column) {
    return reinterpret_cast<const char*>(right.values +
                                         (column / simd.panel_columns * right.panel_stride)) +
           (column % simd.panel_columns * kCell);
  };
  alignas(64) std::array<std::conditional_t<kIsInt8, int32_t, float>, kNarrowRows * kNarrowRows>
      sums;

  Tiles tiles;
  for (int64_t row = 0; row < product.output.rows; row += kNarrowRows) {
    const char* const upper = reinterpret_cast<const char*>(product.left) + (row * left_stride);
    const char* const lower = upper + (kTile * left_stride);
    for (int64_t column = 0; column < product.output.columns; column += 2 * kTile) {
      const char* const first = weights_of(column);
      const char* const second =
          column + kTile < product.output.columns ? weights_of(column + kTile) : first;
      // Tiles 0 to 3 are the sums of two by two, 4 and 5 the left side, and 6 and 7 the right.
      tiles.ZeroSums();
      for (int64_t byte = 0; byte < left_stride; byte += kNarrowDepthBytes) {
        const int64_t down = byte / kCell * right_stride;
        tiles.template Load<4>(upper + byte, left_stride);
        tiles.template Load<6>(first + down, right_stride);
        tiles.template Multiply<kIsInt8, 0, 4, 6>();
        tiles.template Load<7>(second + down, right_stride);
        tiles.template Multiply<kIsInt8, 1, 4, 7>();
        tiles.template Load<5>(lower + byte, left_stride);
        tiles.template Multiply<kIsInt8, 2, 5, 6>();
        tiles.template Multiply<kIsInt8, 3, 5, 7>();
      }
      tiles.template Store<0>(&sums[0], kNarrowRows * kCell);
      tiles.template Store<1>(&sums[kTile], kNarrowRows * kCell);
      tiles.template Store<2>(&sums[kTile * kNarrowRows], kNarrowRows * kCell);
      tiles.template Store<3>(&sums[(kTile * kNarrowRows) + kTile], kNarrowRows * kCell);
      if constexpr (kIsInt8) {
        simd.finish_int8(product, row, column, sums.data());
      } else {
        simd.finish_bfloat16(product, row, column, sums.data());
      }
    }
  }
}

}  // namespace embank
