// Each family of instructions that this processor has, beside plain loops in double.

#include "encoder/cpu/simd.h"

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>
#include <numeric>
#include <random>
#include <vector>

namespace embank {
namespace {

class SimdTest : public testing::TestWithParam<int64_t> {
 protected:
  SimdTest() {
    hwy::SetSupportedTargetsForTest(GetParam());
    simd_ = ChooseSimd();
    hwy::SetSupportedTargetsForTest(0);
  }

  int64_t Between(int64_t least, int64_t most) {
    return std::uniform_int_distribution(least, most)(random_);
  }

  std::vector<float> Normal(int64_t count) {
    std::vector<float> values(count);
    for (float& value : values) value = std::normal_distribution<float>()(random_);
    return values;
  }

  Simd simd_{};
  std::mt19937 random_{0};
};

TEST_P(SimdTest, MultipliesAnyShape) {
  for (int round = 0; round < 100; ++round) {
    const int64_t rows = Between(1, 20);
    const int64_t depth = Between(1, 40);
    const int64_t columns = Between(1, 9) * simd_.lanes;
    const auto left = Normal(rows * depth);
    const auto right = Normal(depth * columns);
    const auto addend = Normal(rows * columns);
    const auto bias = Normal(columns);
    // One row more, which must stay as it is.
    std::vector<float> result((rows + 1) * columns, 7);
    simd_.multiply({.left = left.data(),
                    .row_stride = depth,
                    .right = {right.data(), depth, columns, simd_.panel_columns},
                    .output = {rows, columns, result.data(), columns, addend.data(), bias.data()}});
    for (int64_t i = 0; i < rows * columns; ++i) {
      double sum = addend[i] + bias[i % columns];
      for (int64_t k = 0; k < depth; ++k)
        sum += double{left[(i / columns * depth) + k]} * right[(k * columns) + (i % columns)];
      ASSERT_NEAR(result[i], sum, 2e-5);
    }
    ASSERT_EQ(std::count(result.end() - columns, result.end(), 7), columns);
  }
}

TEST_P(SimdTest, QuantizesToTheNearestStep) {
  for (int64_t width = 1; width < 150; ++width) {
    std::vector<float> row = Normal(width);
    for (float& value : row) value += 10;
    std::vector<uint8_t> bytes(width);
    const auto [least, step] = simd_.quantize(row.data(), width, bytes.data());
    EXPECT_NEAR(255 * step, std::ranges::max(row) - std::ranges::min(row), 1e-5);
    for (int64_t i = 0; i < width; ++i)
      ASSERT_NEAR(least + (step * bytes[i]), row[i], (step / 2) + 1e-5);
    float& odd = row[Between(0, width - 1)];
    for (const float value : {NAN, INFINITY, -INFINITY}) {
      odd = value;
      EXPECT_TRUE(std::isnan(simd_.quantize(row.data(), width, bytes.data()).step));
    }
  }
}

TEST_P(SimdTest, RoundsToTheNearestBfloat16AndKeepsANan) {
  for (int64_t width = 3; width < 70; ++width) {
    std::vector<float> row = Normal(width);
    row[0] = std::bit_cast<float>(0x7FFF'FFFF);
    row[1] = 1 + 0x1p-8F;  // Halfway.
    std::vector<uint16_t> result(width);
    simd_.to_bfloat16(row.data(), width, result.data());
    const auto wide = [&](int64_t i) { return std::bit_cast<float>(uint32_t{result[i]} << 16); };
    EXPECT_TRUE(std::isnan(wide(0)));
    EXPECT_EQ(wide(1), 1);
    for (int64_t i = 2; i < width; ++i)
      ASSERT_NEAR(wide(i), row[i], std::ldexp(1.F, std::ilogb(row[i]) - 8));
  }
}

TEST_P(SimdTest, NormalizesAnyWidth) {
  for (int64_t width = 1; width < 150; ++width) {
    const NormSpec spec{.epsilon = 0.1, .centered = width % 2 == 0};
    const auto row = Normal(width);
    const auto weight = Normal(width);
    const auto bias = Normal(width);
    std::vector<float> result(width);
    simd_.normalize(row.data(), width, weight.data(), bias.data(), spec, result.data());
    const double mean = spec.centered ? std::accumulate(row.begin(), row.end(), 0.0) / width : 0;
    double variance = spec.epsilon;
    for (const float value : row) variance += (value - mean) * (value - mean) / width;
    for (int64_t i = 0; i < width; ++i)
      ASSERT_NEAR(result[i], ((row[i] - mean) / std::sqrt(variance) * weight[i]) + bias[i], 3e-6);
  }
}

TEST_P(SimdTest, TransposesAnyWidth) {
  for (int64_t width = 1; width < 14; ++width) {
    const int64_t count = Between(1, 3) * simd_.lanes;
    const std::vector<float> values = Normal(count * width);
    std::vector<const float*> rows(count);
    for (int64_t row = 0; row < count; ++row) rows[row] = &values[row * width];
    std::vector<float> result(values.size());
    simd_.transpose(rows.data(), count, width, result.data());
    for (int64_t i = 0; i < count * width; ++i) ASSERT_EQ(result[i], rows[i % count][i / count]);
  }
}

TEST_P(SimdTest, WidensEachTypeFromAnyPlace) {
  const auto check = [this]<typename T>(T /*zero*/, StoredType type, int64_t first, int64_t depth) {
    std::vector<T> values;
    for (const float value : Normal(simd_.panel_columns * (first + depth)))
      values.push_back(hwy::ConvertScalarTo<T>(value));
    std::vector<const void*> rows;
    for (size_t at = 0; at < values.size(); at += first + depth) rows.push_back(&values[at]);
    std::vector<float> panel(depth * rows.size());
    simd_.widen_panel(rows.data(), type, first, depth, panel.data());
    for (size_t i = 0; i < panel.size(); ++i) {
      const T& stored = static_cast<const T*>(rows[i % rows.size()])[first + (i / rows.size())];
      ASSERT_EQ(panel[i], hwy::ConvertScalarTo<float>(stored));
    }
  };
  for (int64_t depth = 1; depth < 20; ++depth) {
    check(0.F, StoredType::kFloat32, Between(0, 5), depth);
    check(hwy::float16_t(), StoredType::kFloat16, Between(0, 5), depth);
    check(hwy::bfloat16_t(), StoredType::kBfloat16, Between(0, 5), depth);
  }
}

double Exactly(Activation activation, double x) {
  switch (activation) {
    case Activation::kGelu:
      return x * std::erfc(-x / std::numbers::sqrt2) / 2;
    case Activation::kGeluTanh:
      return x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + (0.044715 * x * x * x)))) /
             2;
    case Activation::kRelu:
      return std::max(x, 0.0);
    case Activation::kSilu:
      return x / (1 + std::exp(-x));
    case Activation::kTanh:
      return std::tanh(x);
    case Activation::kSigmoid:
      return 1 / (1 + std::exp(-x));
    case Activation::kQuickGelu:
      return x / (1 + std::exp(-1.702 * x));
    default:
      return x;
  }
}

TEST_P(SimdTest, ActivatesToTheLastBitsAndKeepsNan) {
  std::vector<float> row = {NAN, 1e10, -1e10, 100, -100, 1e-30};
  for (int i = -12'000; i <= 12'000; ++i) row.push_back(i / 1000.F);
  const size_t width = row.size();
  row.resize(2 * width, 1);
  std::vector<float> result(width);
  using enum Activation;
  for (const Activation activation :
       {kIdentity, kGelu, kGeluTanh, kRelu, kSilu, kTanh, kSigmoid, kQuickGelu}) {
    simd_.gate(row.data(), width, activation, result.data());
    EXPECT_TRUE(std::isnan(result[0]));
    for (size_t i = 1; i < width; ++i) {
      const double exact = Exactly(activation, row[i]);
      ASSERT_NEAR(result[i], exact, 3e-7 * std::max(std::abs(exact), 1.0)) << row[i];
    }
  }
}

TEST_P(SimdTest, SoftmaxSurvivesHugeAndHiddenScores) {
  const int64_t columns = 2 * simd_.lanes;
  for (int64_t rows = 2; rows < 12; ++rows) {
    std::vector<float> scores = Normal(rows * columns);
    scores[0] = -INFINITY;
    scores[(Between(0, rows - 1) * columns) + 1] = 1e30;
    std::vector<float> powers = scores;
    std::vector<float> reciprocals(columns);
    simd_.softmax(powers.data(), rows, columns, 2, reciprocals.data());
    EXPECT_EQ(powers[0], 0);
    for (int64_t i = 1; i < rows * columns; ++i) {
      double sum = 0;
      for (int64_t row = 0; row < rows; ++row)
        sum += std::exp(2.0 * (scores[(row * columns) + (i % columns)] - scores[i]));
      ASSERT_NEAR(powers[i] * reciprocals[i % columns], 1 / sum, 1e-6);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Targets, SimdTest, testing::ValuesIn(hwy::SupportedAndGeneratedTargets()),
                         [](const auto& target) { return hwy::TargetName(target.param); });

}  // namespace
}  // namespace embank
