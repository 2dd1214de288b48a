#include "encoder/cpu/simd.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <limits>
#include <numbers>

// These add nothing that the loops use. SVE's vectors can't be kept in arrays.
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_AVX3_SPR | HWY_AVX10_2 | HWY_NEON | HWY_ALL_SVE)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "encoder/cpu/simd.cc"
#include <hwy/foreach_target.h>
// The rest of the file is compiled once for each target.
#include "encoder/cpu/simd_narrow-inl.h"
#include "encoder/cpu/simd_products-inl.h"
#include "encoder/cpu/simd_rows-inl.h"
#include "encoder/cpu/simd_widen-inl.h"

namespace embank::HWY_NAMESPACE {

const Simd& Table() {
  static constexpr Simd kTable{.lanes = kLanes,
                               .panel_columns = kPanelColumns,
                               .multiply = Multiply<FloatProduct>,
                               .multiply_int8 = MultiplyNarrow<Int8Product>,
                               .multiply_bfloat16 = MultiplyNarrow<Bfloat16Product>,
                               .finish_int8 = FinishSquare<Int8Product>,
                               .finish_bfloat16 = FinishSquare<Bfloat16Product>,
                               .to_bfloat16 = ToBfloat16,
                               .add_row = AddRow,
                               .quantize = Quantize,
                               .normalize = Normalize,
                               .gate = Gate,
                               .transpose = Transpose,
                               .widen_panel = WidenPanel,
                               .limit_scores = LimitScores,
                               .softmax = Softmax};
  return kTable;
}

}  // namespace embank::HWY_NAMESPACE

#if HWY_ONCE
namespace embank {

HWY_EXPORT(Table);

const Simd& ChooseSimd() { return HWY_DYNAMIC_DISPATCH(Table)(); }

}  // namespace embank
#endif
