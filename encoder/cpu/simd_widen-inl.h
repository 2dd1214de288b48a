// From weights as they lie in their file to a panel of float32. Part of simd.cc.

#if defined(EMBANK_SIMD_WIDEN) == defined(HWY_TARGET_TOGGLE)
#ifdef EMBANK_SIMD_WIDEN
#undef EMBANK_SIMD_WIDEN
#else
#define EMBANK_SIMD_WIDEN
#endif

#include "encoder/cpu/simd_products-inl.h"

HWY_BEFORE_NAMESPACE();
namespace embank::HWY_NAMESPACE {

// It has one or two blocks of four, which are transposed side by side.
inline constexpr hn::CappedTag<float, 8> kBlocks;
inline constexpr int64_t kBlockLanes = hn::MaxLanes(kBlocks);

template <typename T>
HWY_INLINE auto ReadAsFloats(const T* values) {
  if constexpr (std::is_same_v<T, float>) {
    return hn::LoadU(kBlocks, values);
  } else {
    return hn::PromoteTo(kBlocks, hn::LoadU(hn::Rebind<T, decltype(kBlocks)>(), values));
  }
}

template <typename T>
void WidenPanelOf(const void* const* rows, int64_t first, int64_t depth, float* panel) {
  constexpr hn::Full128<float> kFour;
  for (int64_t column = 0; column < kPanelColumns; column += 4) {
    const auto row = [&](int index) { return static_cast<const T*>(rows[column + index]) + first; };
    const std::array from = {row(0), row(1), row(2), row(3)};
    int64_t i = 0;
    for (; i + kBlockLanes <= depth; i += kBlockLanes) {
      const auto store = [&](auto blocks, int64_t step) HWY_ATTR {
        float* const to = panel + ((i + step) * kPanelColumns) + column;
        hn::StoreU(hn::ResizeBitCast(kFour, blocks), kFour, to);
#if HWY_MAX_BYTES > 16
        hn::StoreU(hn::UpperHalf(kFour, blocks), kFour, to + (4 * kPanelColumns));
#endif
      };
      const auto store_two = [&](auto even, auto odd, int64_t step) HWY_ATTR {
        store(hn::InterleaveLower(kBlocks, even, odd), step);
        store(hn::InterleaveUpper(kBlocks, even, odd), step + 1);
      };
      const auto a = ReadAsFloats(from[0] + i);
      const auto b = ReadAsFloats(from[1] + i);
      const auto c = ReadAsFloats(from[2] + i);
      const auto d = ReadAsFloats(from[3] + i);
      store_two(hn::InterleaveLower(kBlocks, a, c), hn::InterleaveLower(kBlocks, b, d), 0);
      store_two(hn::InterleaveUpper(kBlocks, a, c), hn::InterleaveUpper(kBlocks, b, d), 2);
    }
    for (; i < depth; ++i) {
      for (int index = 0; index < 4; ++index)
        panel[(i * kPanelColumns) + column + index] = hwy::ConvertScalarTo<float>(from[index][i]);
    }
    // The rows are too many and too short for the processor to foresee their next slice.
    for (const T* const values : from) {
      for (int64_t at = depth; at < 2 * depth; at += kCacheLine / sizeof(T))
        PrefetchToL2(values + at);
    }
  }
}

inline void WidenPanel(const void* const* rows, StoredType type, int64_t first, int64_t depth,
                       float* panel) {
  const auto widen = type == StoredType::kFloat32   ? WidenPanelOf<float>
                     : type == StoredType::kFloat16 ? WidenPanelOf<hwy::float16_t>
                                                    : WidenPanelOf<hwy::bfloat16_t>;
  widen(rows, first, depth, panel);
}

}  // namespace embank::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
