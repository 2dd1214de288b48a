// Products in 8 and 16 bits, beside plain loops: with each family of instructions that this
// processor has, on its AMX if it has that, and on a model of AMX.

#include <gtest/gtest.h>
#include <hwy/targets.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <fstream>
#include <iterator>
#include <map>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "encoder/cpu/amx.h"

namespace embank {
namespace {

// The instructions as Intel's manual defines them.
class ModelOfTiles {
 public:
  void ZeroSums() { std::fill_n(tiles_.begin(), 4, Tile{}); }

  template <int kTile>
  void Load(const char* from, int64_t stride) {
    for (int64_t row = 0; row < 16; ++row)
      std::memcpy(tiles_[kTile][row].data(), from + (row * stride), 64);
  }

  template <int kTile>
  void Store(void* to, int64_t stride) {
    for (int64_t row = 0; row < 16; ++row)
      std::memcpy(static_cast<char*>(to) + (row * stride), tiles_[kTile][row].data(), 64);
  }

  template <bool kIsInt8, int kSums, int kLeft, int kRight>
  void Multiply() {
    for (int i = 0; i < 16 * 16 * 16; ++i) {
      const auto [row, cell, column] = std::array{i / 256, i / 16 % 16, i % 16};
      const uint32_t left = tiles_[kLeft][row][cell];
      const uint32_t right = tiles_[kRight][cell][column];
      uint32_t& sum = tiles_[kSums][row][column];
      for (int shift = 0; shift < 32; shift += kIsInt8 ? 8 : 16) {
        const auto wide = [shift](uint32_t pair) {
          return std::bit_cast<float>(pair >> shift << 16);
        };
        sum =
            kIsInt8
                ? sum + (static_cast<uint8_t>(left >> shift) * static_cast<int8_t>(right >> shift))
                : std::bit_cast<uint32_t>(std::bit_cast<float>(sum) + (wide(left) * wide(right)));
      }
    }
  }

 private:
  using Tile = std::array<std::array<uint32_t, 16>, 16>;

  std::array<Tile, 8> tiles_{};
};

std::map<std::string, Simd> EachWayToMultiply() {
  std::map<std::string, Simd> ways = {{"the worker's", WithAmx(ChooseSimd())}};
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    Simd simd = ways[hwy::TargetName(target)] = ChooseSimd();
    simd.multiply_int8 = MultiplyOnTiles<ModelOfTiles>;
    simd.multiply_bfloat16 = MultiplyOnTiles<ModelOfTiles>;
    simd.panel_columns = std::max<int64_t>(simd.panel_columns, 16);
    ways[std::string("tiles with ") + hwy::TargetName(target)] = simd;
  }
  hwy::SetSupportedTargetsForTest(0);
  return ways;
}

// Small whole numbers, so that every sum is exact. The first rounds have the largest sums.
template <typename Left, typename Right>
struct NarrowCase {
  static constexpr int64_t kPerCell = 4 / sizeof(Right);

  NarrowCase(const Simd& simd, int round, auto encode) : width(simd.panel_columns) {
    std::mt19937 random(round);
    const auto between = [&](int least, int most) {
      return std::uniform_int_distribution(least, most)(random);
    };
    rows = between(1, 70);
    depth = between(1, 3) * kNarrowDepthBytes / sizeof(Left);
    columns = between(1, 80 / simd.lanes) * simd.lanes;
    left.resize(RoundUp(rows, kNarrowRows) * depth);
    right.resize(depth * RoundUp(columns, width));
    std::vector<int> inputs(rows * depth);
    for (size_t i = 0; i < inputs.size(); ++i)
      left[i] = encode(inputs[i] = round < 2 ? 255 : between(0, 255));
    for (int64_t column = 0; column < columns; ++column) bias.push_back(between(-9, 9));
    // One row more, which must stay as it is.
    result.resize((rows + 1) * columns, 7);
    expected = result;
    for (int64_t column = 0; column < columns; ++column) {
      for (int64_t k = 0; k < depth; ++k) {
        const int weight = round < 2 ? 32 - (64 * round) : between(-32, 32);
        const int64_t cell = (k / kPerCell * width) + (column % width);
        right[(column / width * width * depth) + (cell * kPerCell) + (k % kPerCell)] =
            encode(weight);
        for (int64_t row = 0; row < rows; ++row)
          expected[(row * columns) + column] += inputs[(row * depth) + k] * weight;
      }
      for (int64_t row = 0; row < rows; ++row) expected[(row * columns) + column] += bias[column];
    }
  }

  Panels<Right> panels() const { return {right.data(), depth, kPerCell * width, depth * width}; }
  ProductOutput output() {
    return {rows, columns, result.data(), columns, result.data(), bias.data()};
  }

  int64_t width, rows, depth, columns;
  std::vector<Left> left;
  std::vector<Right> right;
  std::vector<float> bias, result, expected;
};

TEST(NarrowProducts, OfBytesAreExact) {
  for (const auto& [name, simd] : EachWayToMultiply()) {
    for (int round = 0; round < 20; ++round) {
      NarrowCase<uint8_t, int8_t> each(simd, round, [](int value) { return value; });
      std::vector<RowScale> row_scales(each.rows);
      std::vector<float> sums(each.columns);
      for (int64_t row = 0; row < each.rows; ++row) row_scales[row] = {1.F * row, 2};
      for (int64_t column = 0; column < each.columns; ++column) sums[column] = column;
      for (int64_t i = 0; i < each.rows * each.columns; ++i)
        each.expected[i] += row_scales[i / each.columns].least * sums[i % each.columns];
      const std::vector<float> scales(each.columns, 0.5);
      simd.multiply_int8(simd, {.left = each.left.data(),
                                .row_scales = row_scales.data(),
                                .right = each.panels(),
                                .column_scales = scales.data(),
                                .column_sums = sums.data(),
                                .output = each.output()});
      ASSERT_EQ(each.result, each.expected) << name << ", round " << round;
    }
  }
}

TEST(NarrowProducts, OfBfloat16AreExact) {
  for (const auto& [name, simd] : EachWayToMultiply()) {
    for (int round = 0; round < 20; ++round) {
      NarrowCase<uint16_t, uint16_t> each(simd, round, [](int value) {
        return std::bit_cast<uint32_t>(static_cast<float>(value)) >> 16;
      });
      simd.multiply_bfloat16(
          simd, {.left = each.left.data(), .right = each.panels(), .output = each.output()});
      ASSERT_EQ(each.result, each.expected) << name << ", round " << round;
    }
  }
}

// Otherwise a fault in the instructions would only make the worker slow, and fail no test.
TEST(NarrowProducts, UseAmxJustWhereLinuxOffersIt) {
  std::ifstream cpu("/proc/cpuinfo");
  const std::set<std::string> flags(std::istream_iterator<std::string>(cpu), {});
  uint64_t states = 0;
  constexpr int kSupportedStates = 0x1021;  // ARCH_GET_XCOMP_SUPP
  const bool has_amx = flags.contains("amx_bf16") && flags.contains("amx_int8") &&
                       syscall(SYS_arch_prctl, kSupportedStates, &states) == 0 &&
                       (states >> 18 & 1) != 0;
  EXPECT_EQ(WithAmx(ChooseSimd()).multiply_int8 != ChooseSimd().multiply_int8, has_amx);
}

}  // namespace
}  // namespace embank
