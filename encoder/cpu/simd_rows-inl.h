// The loops over one row, or one column of scores. Part of simd.cc.

#if defined(EMBANK_SIMD_ROWS) == defined(HWY_TARGET_TOGGLE)
#ifdef EMBANK_SIMD_ROWS
#undef EMBANK_SIMD_ROWS
#else
#define EMBANK_SIMD_ROWS
#endif

#include <hwy/cache_control.h>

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

// `step` adds a vector of a row to a sum. There are four, since each step waits for the one before.
template <typename Step>
HWY_INLINE float Sum(int64_t width, Step step) {
  std::array parts = {All(0), All(0), All(0), All(0)};
  int64_t first = 0;
  for (; first + (4 * kLanes) <= width; first += 4 * kLanes) {
    HWY_UNROLL(4)
    for (int i = 0; i < 4; ++i) parts[i] = step(parts[i], first + (i * kLanes), kLanes);
  }
  ForEachVector(width - first, [&](int64_t more, int64_t count)
                                   HWY_ATTR { parts[0] = step(parts[0], first + more, count); });
  return hn::ReduceSum(kFloats, hn::Add(hn::Add(parts[0], parts[1]), hn::Add(parts[2], parts[3])));
}

inline void AddRow(const float* more, int64_t width, float* row) {
  ForEachVector(width, [&](int64_t first, int64_t count) HWY_ATTR {
    Write(hn::Add(Read(row + first, count), Read(more + first, count)), count, row + first);
  });
}

inline RowScale Quantize(const float* row, int64_t width, uint8_t* bytes) {
  std::array lows = {All(row[0]), All(row[0])};
  std::array highs = lows;
  const auto include = [&](int part, int64_t first, int64_t count) HWY_ATTR {
    const Floats x = Read(row + first, count, lows[part]);
    lows[part] = hn::Min(lows[part], x);
    highs[part] = hn::Max(highs[part], x);
  };
  const int64_t paired = width - (width % (2 * kLanes));
  for (int64_t first = 0; first < paired; first += 2 * kLanes) {
    include(0, first, kLanes);
    include(1, first + kLanes, kLanes);
  }
  ForEachVector(width - paired,
                [&](int64_t first, int64_t count) HWY_ATTR { include(0, paired + first, count); });
  const float least = hn::ReduceMin(kFloats, hn::Min(lows[0], lows[1]));
  const float greatest = hn::ReduceMax(kFloats, hn::Max(highs[0], highs[1]));
  const float step = std::max((greatest - least) / UINT8_MAX, std::numeric_limits<float>::min());
  const Floats per_step = All(1 / step);
  Floats total = All(0);  // To notice a NaN.
  const auto steps_at = [&](int64_t first, int64_t count) HWY_ATTR {
    return hn::Mul(hn::Sub(Read(row + first, count, All(least)), All(least)), per_step);
  };
  constexpr hn::ScalableTag<int16_t> kShorts;
  constexpr hn::ScalableTag<uint8_t> kBytes;
  int64_t done = 0;
  for (; done + (4 * kLanes) <= width; done += 4 * kLanes) {
    const auto steps = [&](int index) HWY_ATTR __attribute__((always_inline)) {
      hwy::Prefetch(row + width + done + (index * kLanes));  // The next row.
      return steps_at(done + (index * kLanes), kLanes);
    };
    const auto shorts = [&](Floats one, Floats other) HWY_ATTR __attribute__((always_inline)) {
      return hn::OrderedDemote2To(kShorts, hn::NearestInt(one), hn::NearestInt(other));
    };
    const auto [a, b, c, d] = std::array{steps(0), steps(1), steps(2), steps(3)};
    total = hn::Add(total, hn::Add(hn::Add(a, b), hn::Add(c, d)));
    hn::StoreU(hn::OrderedDemote2To(kBytes, shorts(a, b), shorts(c, d)), kBytes, bytes + done);
  }
  ForEachVector(width - done, [&](int64_t first, int64_t count) HWY_ATTR {
    const Floats steps = steps_at(done + first, count);
    total = hn::Add(total, steps);
    Write(hn::DemoteTo(hn::Rebind<uint8_t, decltype(kInts)>(), hn::NearestInt(steps)), count,
          bytes + done + first);
  });
  return {.least = least, .step = step + (0 * hn::ReduceSum(kFloats, total))};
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
  const auto add = [&](Floats sum, int64_t first, int64_t count)
                       HWY_ATTR { return hn::Add(sum, Read(row + first, count)); };
  const Floats mean = All(spec.centered ? Sum(width, add) / width : 0);
  const auto deviation = [&](int64_t first, int64_t count)
                             HWY_ATTR { return hn::Sub(Read(row + first, count, mean), mean); };
  const double squares = Sum(width, [&](Floats sum, int64_t first, int64_t count) HWY_ATTR {
    return hn::MulAdd(deviation(first, count), deviation(first, count), sum);
  });
  const double variance = squares / width;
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
