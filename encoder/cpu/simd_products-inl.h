// Matrix products, a tile at a time: as many sums as the registers hold. Part of simd.cc.

#if defined(EMBANK_SIMD_PRODUCTS) == defined(HWY_TARGET_TOGGLE)
#ifdef EMBANK_SIMD_PRODUCTS
#undef EMBANK_SIMD_PRODUCTS
#else
#define EMBANK_SIMD_PRODUCTS
#endif

#include <hwy/cache_control.h>

#include "encoder/cpu/simd_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace embank::HWY_NAMESPACE {

inline constexpr bool kHas32Registers = HWY_TARGET <= HWY_AVX3 || HWY_ARCH_ARM_A64;
inline constexpr int kPanelVectors = kHas32Registers ? 4 : 2;
inline constexpr int64_t kPanelColumns = kPanelVectors * kLanes;
inline constexpr int64_t kCacheLine = 64;

struct Tile {
  int64_t first_row;
  int64_t first_column;
  // The loop over the depth prefetches a line from here on at each of its rounds.
  const char* prefetch;
  int64_t prefetch_step;
};

// Adds the bias and the addend to `sum(row, vector)`, and activates it.
template <int kRows, int kVectors, typename Sum>
HWY_INLINE void Finish(const ProductOutput& shared, const Tile& tile, Sum sum) {
  const ProductOutput output = shared;  // Stores could otherwise change it, for all GCC knows.
  const int64_t rows = std::min<int64_t>(kRows, output.rows - tile.first_row);
  const int64_t corner = (tile.first_row * output.stride) + tile.first_column;
  HWY_UNROLL(8)
  for (int row = 0; row < kRows; ++row) {
    if (row >= rows) break;
    HWY_UNROLL(8)
    for (int vector = 0; vector < kVectors; ++vector) {
      const int64_t at = corner + (row * output.stride) + (vector * kLanes);
      Floats value = sum(row, vector);
      if (output.bias != nullptr)
        value =
            hn::Add(value, hn::LoadU(kFloats, output.bias + tile.first_column + (vector * kLanes)));
      if (output.addend != nullptr) value = hn::Add(value, hn::LoadU(kFloats, output.addend + at));
      hn::StoreU(value, kFloats, output.result + at);
    }
  }
  if (output.activation == Activation::kIdentity) return;
  for (int row = 0; row < rows; ++row) {
    HWY_UNROLL(8)
    for (int vector = 0; vector < kVectors; ++vector) {
      float* const values = output.result + corner + (row * output.stride) + (vector * kLanes);
      hn::StoreU(Activate(hn::LoadU(kFloats, values), output.activation), kFloats, values);
    }
  }
}

// A tile that reaches past the last row computes that row again.
template <typename Product>
HWY_INLINE int64_t RowOf(const Product& product, const Tile& tile, int row) {
  return std::min(tile.first_row + row, product.output.rows - 1);
}

template <typename T>
HWY_INLINE const T* PanelOf(const Panels<T>& panels, const Tile& tile) {
  return panels.values + (tile.first_column / kPanelColumns * panels.panel_stride);
}

// Given a choice of the register to overwrite, GCC moves a tile's sums about until some are in
// memory.
HWY_INLINE void AddProduct(Floats left, Floats right, Floats& sum) {
#if HWY_COMPILER_GCC_ACTUAL && HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  asm("vfmadd231ps %2, %1, %0" : "+v"(sum.raw) : "v"(left.raw), "v"(right.raw));
#else
  sum = hn::MulAdd(left, right, sum);
#endif
}

HWY_INLINE void PrefetchToL2(const void* address) { __builtin_prefetch(address, 0, 2); }

template <int kRows, int kVectors>
HWY_INLINE void PrefetchResult(const ProductOutput& output, const Tile& tile) {
  const float* row = output.result + (tile.first_row * output.stride) + tile.first_column;
  for (int i = 0; i < kRows; ++i, row += output.stride) {
    for (int64_t column = 0; column < kVectors * kLanes; column += kCacheLine / sizeof(float))
      PrefetchToL2(row + column);
  }
}

inline constexpr int64_t kStepsAhead = 6;  // From the L2 cache to L1.

template <typename Product>
struct Kernel;

template <>
struct Kernel<FloatProduct> {
  static constexpr int kRows = 6;
  static constexpr int64_t kDepthPerRound = 4;

  template <int kVectors>
  static HWY_NOINLINE void MultiplyTile(const FloatProduct& product, const Tile& tile) {
    const float* left[kRows];
    Floats sums[kRows][kVectors];
    HWY_UNROLL(8)
    for (int row = 0; row < kRows; ++row) {
      left[row] = product.left + (RowOf(product, tile, row) * product.row_stride);
      HWY_UNROLL(8)
      for (Floats& sum : sums[row]) sum = All(0);
    }
    PrefetchResult<kRows, kVectors>(product.output, tile);
    const float* right = PanelOf(product.right, tile);
    int64_t at = 0;
    const auto step = [&]() HWY_ATTR __attribute__((always_inline)) {
      Floats weights[kVectors];
      HWY_UNROLL(8)
      for (int vector = 0; vector < kVectors; ++vector) {
        weights[vector] = hn::LoadU(kFloats, right + (vector * kLanes));
        if (vector * sizeof(Floats) % kCacheLine == 0)
          hwy::Prefetch(right + (kStepsAhead * kPanelColumns) + (vector * kLanes));
      }
      HWY_UNROLL(8)
      for (int row = 0; row < kRows; ++row) {
        const Floats value = All(left[row][at]);
        HWY_UNROLL(8)
        for (int vector = 0; vector < kVectors; ++vector)
          AddProduct(value, weights[vector], sums[row][vector]);
      }
      right += product.right.depth_stride;
      at += product.depth_stride;
    };
    const char* prefetch = tile.prefetch;
    int64_t depth = product.right.depth;
    for (; depth >= kDepthPerRound; depth -= kDepthPerRound, prefetch += tile.prefetch_step) {
      PrefetchToL2(prefetch);
      HWY_UNROLL(4)
      for (int i = 0; i < kDepthPerRound; ++i) step();
    }
    for (; depth > 0; --depth) step();
    Finish<kRows, kVectors>(product.output, tile,
                            [&](int row, int vector) HWY_ATTR { return sums[row][vector]; });
  }
};

template <typename Kernel, int kVectors, typename Product>
HWY_INLINE void MultiplyTileOfAtMost(const Product& product, const Tile& tile) {
  if (product.output.columns - tile.first_column >= kVectors * kLanes) {
    Kernel::template MultiplyTile<kVectors>(product, tile);
  } else if constexpr (kVectors > 1) {
    MultiplyTileOfAtMost<Kernel, kVectors - 1>(product, tile);
  }
}

template <typename Product>
void Multiply(const Product& product) {
  using Own = Kernel<Product>;
  const auto& right = product.right;
  const int64_t panels = RoundUp(product.output.columns, kPanelColumns) / kPanelColumns;
  const auto* next = reinterpret_cast<const char*>(right.values + (panels * right.panel_stride));
  const int64_t rounds = right.depth / Own::kDepthPerRound;
  int64_t prefetched = 0;
  for (int64_t row = 0; row < product.output.rows; row += Own::kRows) {
    for (int64_t column = 0; column < product.output.columns; column += kPanelColumns) {
      Tile tile{row, column, reinterpret_cast<const char*>(right.values), 0};
      if (prefetched < right.next_bytes) {
        tile = {row, column, next + prefetched, kCacheLine};
        prefetched += rounds * kCacheLine;
      }
      MultiplyTileOfAtMost<Own, kPanelVectors>(product, tile);
    }
  }
}

}  // namespace embank::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
