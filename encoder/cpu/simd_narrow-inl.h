// Matrix products in 8 and 16 bits. Part of simd.cc.

#if defined(EMBANK_SIMD_NARROW) == defined(HWY_TARGET_TOGGLE)
#ifdef EMBANK_SIMD_NARROW
#undef EMBANK_SIMD_NARROW
#else
#define EMBANK_SIMD_NARROW
#endif

#include "encoder/cpu/simd_products-inl.h"

HWY_BEFORE_NAMESPACE();
namespace embank::HWY_NAMESPACE {

template <>
struct Kernel<Int8Product> {
  // Without an instruction for four products of bytes, x86 is quickest adding them in 16 bits
  // first.
  static constexpr bool kAddsInSixteenBits =
      HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_SSE4;
  static constexpr int kRows = kAddsInSixteenBits ? 4 : 6;
  static constexpr int64_t kDepthPerRound = 8;

  static HWY_INLINE Floats ValueOf(const Int8Product& product, int64_t row, int64_t column,
                                   Ints sums) {
    const RowScale scale = product.row_scales[row];
    return hn::MulAdd(hn::Mul(hn::ConvertTo(kFloats, sums), All(scale.step)),
                      hn::LoadU(kFloats, product.column_scales + column),
                      hn::Mul(All(scale.least), hn::LoadU(kFloats, product.column_sums + column)));
  }

  // Each lane of the two has four values. The assembly is for the reason that AddProduct gives.
  template <typename Inputs, typename Weights>
  static HWY_INLINE void AddProducts(Inputs left, Weights right, Ints& sums) {
#if HWY_COMPILER_GCC_ACTUAL && HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3_DL
    asm("vpdpbusd %2, %1, %0" : "+v"(sums.raw) : "v"(left.raw), "v"(right.raw));
#else
    sums = hn::SumOfMulQuadAccumulate(kInts, left, right, sums);
#endif
  }

  template <int kVectors>
  static HWY_NOINLINE void MultiplyTile(const Int8Product& product, const Tile& tile) {
    constexpr hn::ScalableTag<uint8_t> kInputs;
    constexpr hn::ScalableTag<int8_t> kWeights;
    constexpr hn::ScalableTag<int16_t> kShorts;
    const int64_t depth = product.right.depth;
    const int64_t stride = product.right.depth_stride;
    const uint8_t* left[kRows];
    Ints sums[kRows][kVectors];
    HWY_UNROLL(8)
    for (int row = 0; row < kRows; ++row) {
      left[row] = product.left + (RowOf(product, tile, row) * depth);
      HWY_UNROLL(8)
      for (Ints& sum : sums[row]) sum = hn::Zero(kInts);
    }
    PrefetchResult<kRows, kVectors>(product.output, tile);
    const int8_t* right = PanelOf(product.right, tile);
    const char* prefetch = tile.prefetch;
    for (int64_t at = 0; at < depth;
         at += kDepthPerRound, right += 2 * stride, prefetch += tile.prefetch_step) {
      PrefetchToL2(prefetch);
      const auto inputs = [&](int row, int half) HWY_ATTR {
        int32_t four = 0;
        hwy::CopyBytes<sizeof(four)>(left[row] + at + (4 * half), &four);
        return hn::BitCast(kInputs, hn::Set(kInts, four));
      };
      const auto weights = [&](int vector, int half) HWY_ATTR {
        return hn::LoadU(kWeights, right + (half * stride) + (vector * kLanes * 4));
      };
      if constexpr (kAddsInSixteenBits) {
        HWY_UNROLL(8)
        for (int row = 0; row < kRows; ++row) {
          HWY_UNROLL(8)
          for (int vector = 0; vector < kVectors; ++vector) {
            const auto shorts =
                hn::Add(hn::SatWidenMulPairwiseAdd(kShorts, inputs(row, 0), weights(vector, 0)),
                        hn::SatWidenMulPairwiseAdd(kShorts, inputs(row, 1), weights(vector, 1)));
            Ints& sum = sums[row][vector];
            sum = hn::Add(sum, hn::WidenMulPairwiseAdd(kInts, shorts, hn::Set(kShorts, 1)));
          }
        }
      } else {
        HWY_UNROLL(2)
        for (int half = 0; half < 2; ++half) {
          HWY_UNROLL(8)
          for (int row = 0; row < kRows; ++row) {
            HWY_UNROLL(8)
            for (int vector = 0; vector < kVectors; ++vector)
              AddProducts(inputs(row, half), weights(vector, half), sums[row][vector]);
          }
        }
      }
    }
    Finish<kRows, kVectors>(product.output, tile, [&](int row, int vector) HWY_ATTR {
      return ValueOf(product, tile.first_row + row, tile.first_column + (vector * kLanes),
                     sums[row][vector]);
    });
  }
};

template <>
struct Kernel<Bfloat16Product> {
  static constexpr int kRows = HWY_NATIVE_DOT_BF16 ? 6 : 4;
  static constexpr int64_t kDepthPerRound = 8;

  static HWY_INLINE Floats ValueOf(const Bfloat16Product& /*product*/, int64_t /*row*/,
                                   int64_t /*column*/, Floats sums) {
    return sums;
  }

  // Each lane of the two has a pair of values.
  static HWY_INLINE Floats AddProducts(Ints left, Ints right, Floats sums) {
#if HWY_NATIVE_DOT_BF16 && HWY_ARCH_X86
    constexpr hn::ScalableTag<hwy::bfloat16_t> kPairs;
    Floats unused = All(0);
    return hn::ReorderWidenMulAccumulate(kFloats, hn::BitCast(kPairs, left),
                                         hn::BitCast(kPairs, right), sums, unused);
#else
    const auto even = [](Ints pairs)
                          HWY_ATTR { return hn::BitCast(kFloats, hn::ShiftLeft<16>(pairs)); };
    const auto odd = [](Ints pairs) HWY_ATTR {
      return hn::BitCast(kFloats, hn::And(pairs, hn::Set(kInts, ~0xFFFF)));
    };
    return hn::MulAdd(even(left), even(right), hn::MulAdd(odd(left), odd(right), sums));
#endif
  }

  template <int kVectors>
  static HWY_NOINLINE void MultiplyTile(const Bfloat16Product& product, const Tile& tile) {
    constexpr hn::ScalableTag<uint16_t> kHalves;
    const int64_t depth = product.right.depth;
    const uint16_t* left[kRows];
    Floats sums[kRows][kVectors];
    HWY_UNROLL(8)
    for (int row = 0; row < kRows; ++row) {
      left[row] = product.left + (RowOf(product, tile, row) * depth);
      HWY_UNROLL(8)
      for (Floats& sum : sums[row]) sum = All(0);
    }
    PrefetchResult<kRows, kVectors>(product.output, tile);
    const uint16_t* right = PanelOf(product.right, tile);
    const char* prefetch = tile.prefetch;
    for (int64_t at = 0; at < depth; prefetch += tile.prefetch_step) {
      PrefetchToL2(prefetch);
      for (const int64_t end = at + kDepthPerRound; at < end;
           at += 2, right += product.right.depth_stride) {
        HWY_UNROLL(8)
        for (int row = 0; row < kRows; ++row) {
          int32_t pair = 0;
          hwy::CopyBytes<sizeof(pair)>(left[row] + at, &pair);
          HWY_UNROLL(8)
          for (int vector = 0; vector < kVectors; ++vector) {
            const Ints weights =
                hn::BitCast(kInts, hn::LoadU(kHalves, right + (2 * vector * kLanes)));
            sums[row][vector] = AddProducts(hn::Set(kInts, pair), weights, sums[row][vector]);
          }
        }
      }
    }
    Finish<kRows, kVectors>(product.output, tile,
                            [&](int row, int vector) HWY_ATTR { return sums[row][vector]; });
  }
};

template <typename Product>
void MultiplyNarrow(const Simd& /*self*/, const Product& product) {
  Multiply(product);
}

template <typename Product, typename Sum>
void FinishSquare(const Product& product, int64_t first_row, int64_t first_column,
                  const Sum* sums) {
  constexpr int kRows = 8;
  const int64_t rows = std::min(kNarrowRows, product.output.rows - first_row);
  const int64_t columns = std::min(kNarrowRows, product.output.columns - first_column);
  for (int64_t row = 0; row < rows; row += kRows) {
    for (int64_t column = 0; column < columns; column += kLanes) {
      const Tile tile{.first_row = first_row + row, .first_column = first_column + column};
      Finish<kRows, 1>(product.output, tile, [&](int below, int /*vector*/) HWY_ATTR {
        return Kernel<Product>::ValueOf(
            product, tile.first_row + below, tile.first_column,
            hn::LoadU(hn::ScalableTag<Sum>(), sums + ((row + below) * kNarrowRows) + column));
      });
    }
  }
}

}  // namespace embank::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
