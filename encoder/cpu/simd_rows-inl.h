// The loops over one row, or one column of scores. Part of simd.cc.

#if defined(EMBANK_SIMD_ROWS) == defined(HWY_TARGET_TOGGLE)
#ifdef EMBANK_SIMD_ROWS
#undef EMBANK_SIMD_ROWS
#else
#define EMBANK_SIMD_ROWS
#endif

#include "encoder/cpu/simd_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace embank::HWY_NAMESPACE {

// Calls `body(first, count)` for each vector of a row. Only the last count can be short.
template <typename Body>
HWY_INLINE void ForEachVector(int64_t width, Body body) {
  int64_t first = 0;
  for (; first + kLanes <= width; first += kLanes) body(first, kLanes);
  if (first < width) body(first, width - first);
}

HWY_INLINE Floats Read(const float* values, int64_t count, Floats rest = hn::Zero(kFloats)) {
  return count == kLanes ? hn::LoadU(kFloats, values) : hn::LoadNOr(rest, kFloats, values, count);
}

template <typename Vector, typename T>
HWY_INLINE void Write(Vector vector, int64_t count, T* values) {
  const hn::DFromV<Vector> tag;
  count == kLanes ? hn::StoreU(vector, tag, values) : hn::StoreN(vector, tag, values, count);
}

inline RowScale Quantize(const float* row, int64_t width, uint8_t* bytes) {
  Floats lows = All(row[0]);
  Floats highs = lows;
  Floats zero_if_finite = All(0);
  ForEachVector(width, [&](int64_t first, int64_t count) HWY_ATTR {
    const Floats x = Read(row + first, count, lows);
    lows = hn::Min(lows, x);
    highs = hn::Max(highs, x);
    zero_if_finite = hn::MulAdd(x, All(0), zero_if_finite);
  });
  const float least = hn::ReduceMin(kFloats, lows);
  const float step = std::max((hn::ReduceMax(kFloats, highs) - least) / UINT8_MAX,
                              std::numeric_limits<float>::min());
  const Floats per_step = All(1 / step);
  ForEachVector(width, [&](int64_t first, int64_t count) HWY_ATTR {
    const Floats steps = hn::Mul(hn::Sub(Read(row + first, count), All(least)), per_step);
    Write(hn::DemoteTo(hn::Rebind<uint8_t, decltype(kInts)>(), hn::NearestInt(steps)), count,
          bytes + first);
  });
  return {.least = least, .step = step + hn::ReduceSum(kFloats, zero_if_finite)};
}

inline void ToBfloat16(const float* row, int64_t width, uint16_t* result) {
  ForEachVector(width, [&](int64_t first, int64_t count) HWY_ATTR {
    const auto narrow =
        hn::DemoteTo(hn::Rebind<hwy::bfloat16_t, decltype(kFloats)>(), Read(row + first, count));
    Write(hn::BitCast(hn::Rebind<uint16_t, decltype(kFloats)>(), narrow), count, result + first);
  });
}

inline void Normalize(const float* row, int64_t width, const float* weight, const float* bias,
                      const NormSpec& spec, float* result) {
  Floats mean = All(0);
  if (spec.centered) {
    ForEachVector(width, [&](int64_t first, int64_t count)
                             HWY_ATTR { mean = hn::Add(mean, Read(row + first, count)); });
    mean = All(hn::ReduceSum(kFloats, mean) / width);
  }
  const auto deviation = [&](int64_t first, int64_t count)
                             HWY_ATTR { return hn::Sub(Read(row + first, count, mean), mean); };
  Floats squares = All(0);
  ForEachVector(width, [&](int64_t first, int64_t count) HWY_ATTR {
    squares = hn::MulAdd(deviation(first, count), deviation(first, count), squares);
  });
  const double variance = static_cast<double>(hn::ReduceSum(kFloats, squares)) / width;
  const Floats scale = All(1 / std::sqrt(variance + spec.epsilon));
  ForEachVector(width, [&](int64_t first, int64_t count) HWY_ATTR {
    Write(hn::MulAdd(hn::Mul(deviation(first, count), scale), Read(weight + first, count),
                     bias == nullptr ? All(0) : Read(bias + first, count)),
          count, result + first);
  });
}

inline void Gate(const float* row, int64_t width, Activation activation, float* result) {
  ForEachVector(width, [&](int64_t first, int64_t count) HWY_ATTR {
    Write(hn::Mul(Activate(Read(row + first, count), activation), Read(row + width + first, count)),
          count, result + first);
  });
}

inline void Transpose(const float* const* rows, int64_t count, int64_t width, float* result) {
  constexpr hn::Full128<float> kFour;
  for (int64_t column = 0; column < count; column += 4, rows += 4) {
    int64_t i = 0;
    for (; i + 4 <= width; i += 4) {
      const auto row = [&](int index) HWY_ATTR { return hn::LoadU(kFour, rows[index] + i); };
      const auto store_two = [&](auto even, auto odd, int64_t first) HWY_ATTR {
        hn::StoreU(hn::InterleaveLower(kFour, even, odd), kFour, result + (first * count) + column);
        hn::StoreU(hn::InterleaveUpper(kFour, even, odd), kFour,
                   result + ((first + 1) * count) + column);
      };
      const auto [a, b, c, d] = std::array{row(0), row(1), row(2), row(3)};
      store_two(hn::InterleaveLower(kFour, a, c), hn::InterleaveLower(kFour, b, d), i);
      store_two(hn::InterleaveUpper(kFour, a, c), hn::InterleaveUpper(kFour, b, d), i + 2);
    }
    for (; i < width; ++i) {
      for (int index = 0; index < 4; ++index) result[(i * count) + column + index] = rows[index][i];
    }
  }
}

inline void LimitScores(float* scores, int64_t count, float limit) {
  for (int64_t first = 0; first < count; first += kLanes) {
    const Floats share = hn::Mul(hn::LoadU(kFloats, scores + first), All(1 / limit));
    hn::StoreU(hn::Mul(Activate(share, Activation::kTanh), All(limit)), kFloats, scores + first);
  }
}

inline void Softmax(float* scores, int64_t rows, int64_t columns, float scale, float* reciprocals) {
  const Floats to_exponent = All(scale * std::numbers::log2e);
  for (int64_t first = 0; first < columns; first += kLanes) {
    float* const column = scores + first;
    const auto score = [&](int64_t row)
                           HWY_ATTR { return hn::LoadU(kFloats, column + (row * columns)); };
    Floats greatest = score(rows - 1);
    for (int64_t row = 0; row + 1 < rows; row += 2)
      greatest = hn::Max(greatest, hn::Max(score(row), score(row + 1)));
    Floats sum = All(0);
    for (int64_t row = 0; row < rows; ++row) {
      const Floats power = PowerOfTwoOrZero(hn::Mul(hn::Sub(score(row), greatest), to_exponent));
      hn::StoreU(power, kFloats, column + (row * columns));
      sum = hn::Add(sum, power);
    }
    hn::StoreU(hn::Div(All(1), sum), kFloats, reciprocals + first);
  }
}

}  // namespace embank::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
