// Activations of one vector, each within about 2e-7 of the exact function. Part of simd.cc.

#if defined(EMBANK_SIMD_MATH) == defined(HWY_TARGET_TOGGLE)
#ifdef EMBANK_SIMD_MATH
#undef EMBANK_SIMD_MATH
#else
#define EMBANK_SIMD_MATH
#endif

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace embank::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr hn::ScalableTag<float> kFloats;
inline constexpr hn::ScalableTag<int32_t> kInts;
inline constexpr int64_t kLanes = hn::MaxLanes(kFloats);
using Floats = hn::Vec<decltype(kFloats)>;
using Ints = hn::Vec<decltype(kInts)>;

HWY_INLINE Floats All(float value) { return hn::Set(kFloats, value); }

// The constant term comes first.
template <typename... Higher>
HWY_INLINE Floats Polynomial(Floats x, float lowest, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return All(lowest);
  } else {
    return hn::MulAdd(Polynomial(x, higher...), x, All(lowest));
  }
}

// Powers of two stay within these, far from the subnormal numbers that slow a processor down.
inline constexpr float kExponentLimit = 100;

// The polynomials here are minimax fits: this one to 2^x from -0.5 to 0.5.
HWY_INLINE Floats PowerOfTwo(Floats x) {
  // Adding this leaves the nearest whole number in the lowest bits.
  const Floats rounder = All(0x1.8p23F);
  const Floats rounded = hn::Add(x, rounder);
  const Floats fraction =
      Polynomial(hn::Sub(x, hn::Sub(rounded, rounder)), 1.00000007F, 0.693146967F, 0.240221197F,
                 0.0555071328F, 0.0096755453F, 0.00132764823F);
  return hn::BitCast(kFloats, hn::Add(hn::BitCast(kInts, fraction),
                                      hn::ShiftLeft<23>(hn::BitCast(kInts, rounded))));
}

// Unlike Min, it keeps a NaN on every processor.
HWY_INLINE Floats AtMost(Floats x, float limit) {
  return hn::IfThenElse(hn::Gt(x, All(limit)), All(limit), x);
}

// For any `x` up to kExponentLimit.
HWY_INLINE Floats PowerOfTwoOrZero(Floats x) {
  return hn::IfThenZeroElse(hn::Lt(x, All(-kExponentLimit)), PowerOfTwo(x));
}

HWY_INLINE Floats Sigmoid(Floats x) {
  const Floats exponent = AtMost(hn::Mul(x, All(-std::numbers::log2e_v<float>)), kExponentLimit);
  return hn::Div(All(1), hn::Add(All(1), PowerOfTwoOrZero(exponent)));
}

HWY_INLINE Floats Relu(Floats x) { return hn::IfThenZeroElse(hn::Lt(x, All(0)), x); }

// relu(x) - |x| * tail, where the normal distribution's tail beyond |x| is 2 to a polynomial.
HWY_INLINE Floats Gelu(Floats x) {
  const Floats size = hn::Min(hn::Abs(x), All(6));
  const Floats tail =
      PowerOfTwo(Polynomial(size, -0.999999351F, -1.1511367F, -0.458969834F, -0.0531511032F,
                            0.00791634043F, -0.000720495887F, 2.76641856e-05F));
  return hn::NegMulAdd(size, tail, Relu(x));
}

HWY_INLINE Floats Activate(Floats x, Activation activation) {
  switch (activation) {
    case Activation::kIdentity:
      return x;
    case Activation::kGelu:
      return Gelu(x);
    case Activation::kGeluTanh: {
      constexpr float kSlope = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
      return hn::Mul(x, Sigmoid(hn::Mul(x, Polynomial(hn::Mul(x, x), kSlope, kSlope * 0.044715F))));
    }
    case Activation::kRelu:
      return Relu(x);
    case Activation::kSilu:
      return hn::Mul(x, Sigmoid(x));
    case Activation::kTanh:
      return Polynomial(Sigmoid(hn::Add(x, x)), -1.F, 2.F);
    case Activation::kSigmoid:
      return Sigmoid(x);
    case Activation::kQuickGelu:
      return hn::Mul(x, Sigmoid(hn::Mul(x, All(kQuickGeluSlope))));
  }
  return x;
}

}  // namespace embank::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
