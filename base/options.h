// The values that a view's options can take, and their names.
//
// The numbers are those of the wire protocol and of stored records, and the names are part of view
// ids: add to them, but never change one.

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace embank {

enum class Level : uint8_t { kSentence = 1, kToken, kWord };
enum class Combine : uint8_t { kConcat = 1, kMean };
enum class Pool : uint8_t {
  kMean = 1,
  kCls,
  kMax,
  kLast,
  kPooler,
  kFirst,
  kFirstLast,
  kMeanSqrtLength,
  kWeightedMean
};
enum class Overflow : uint8_t { kTruncate = 1, kWindow, kError };
enum class DType : uint8_t { kFloat32 = 1, kFloat16, kBfloat16, kInt8 };
enum class Precision : uint8_t { kAuto = 1, kFloat32, kInt8, kBfloat16 };
enum class Padding : uint8_t { kNone = 1, kUnmasked, kMasked };
enum class RetrievalTask : uint8_t { kQuery = 1, kDocument };

// Each returns the names of its argument's type, for the values 1, 2 and so on.
constexpr auto Names(Level) {
  return std::to_array<std::string_view>({"sentence", "token", "word"});
}
constexpr auto Names(Combine) { return std::to_array<std::string_view>({"concat", "mean"}); }
constexpr auto Names(Pool) {
  return std::to_array<std::string_view>({"mean", "cls", "max", "last", "pooler", "first",
                                          "first_last", "mean_sqrt_length", "weighted_mean"});
}
constexpr auto Names(Overflow) {
  return std::to_array<std::string_view>({"truncate", "window", "error"});
}
constexpr auto Names(DType) {
  return std::to_array<std::string_view>({"float32", "float16", "bfloat16", "int8"});
}
constexpr auto Names(Precision) {
  return std::to_array<std::string_view>({"auto", "float32", "int8", "bfloat16"});
}
constexpr auto Names(Padding) {
  return std::to_array<std::string_view>({"none", "unmasked", "masked"});
}
constexpr auto Names(RetrievalTask) {
  return std::to_array<std::string_view>({"query", "document"});
}

template <typename Enum>
constexpr std::string_view Name(Enum value) {
  return Names(value)[static_cast<size_t>(value) - 1];
}

template <typename Enum>
constexpr std::optional<Enum> FromNumber(int number) {
  if (number < 1 || static_cast<size_t>(number) > Names(Enum{1}).size()) return std::nullopt;
  return static_cast<Enum>(number);
}

template <typename Enum>
constexpr std::optional<Enum> FromName(std::string_view name) {
  for (int number = 1; const std::string_view known : Names(Enum{1})) {
    if (known == name) return static_cast<Enum>(number);
    ++number;
  }
  return std::nullopt;
}

constexpr size_t SizeOf(DType dtype) {
  if (dtype == DType::kInt8) return 1;
  return dtype == DType::kFloat32 ? 4 : 2;
}

}  // namespace embank
