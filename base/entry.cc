#include "base/entry.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <span>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/bytes.h"
#include "base/text.h"

namespace embank {
namespace {

template <typename T>
T Load(std::string_view bytes, size_t index) {
  T value;
  std::memcpy(&value, bytes.data() + (index * sizeof(T)), sizeof(T));
  return value;
}

// NaNs and infinities are the values whose exponent bits are all set. No early exit, so that the
// loop is vectorized.
template <typename Bits>
bool NoneHasAll(std::string_view values, Bits exponent) {
  Bits found = 0;
  for (size_t i = 0; i < values.size() / sizeof(Bits); ++i) {
    found |= static_cast<Bits>((Load<Bits>(values, i) & exponent) == exponent);
  }
  return found == 0;
}

uint16_t ToBfloat16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  return std::isnan(value) ? 0x7FC0 : (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16;
}

// Returns the row's scale, which is not finite unless all its values are.
float AppendInt8(std::span<const float> row, std::string& values) {
  float largest = 0;
  for (const float value : row)
    largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : INFINITY;
  const float scale = largest / INT8_MAX;
  const float divisor = std::max(scale, std::numeric_limits<float>::min());
  for (const float value : row)
    AppendNumber(values,
                 static_cast<int8_t>(std::isfinite(scale) ? std::rint(value / divisor) : 0));
  return scale;
}

}  // namespace

size_t RowFormat::BytesPerRow(Column column) const {
  switch (column) {
    case kValues:
      return width * SizeOf(dtype);
    case kTokenIds:
    case kWordIds:
      return level == Level::kToken ? sizeof(int32_t) : 0;
    case kOffsets:
      return level == Level::kToken ? 2 * sizeof(int32_t) : 0;
    case kEmptyWords:
      return level == Level::kWord ? 1 : 0;
    case kScales:
      return dtype == DType::kInt8 ? sizeof(float) : 0;
    case kTypeIds:
      return level == Level::kToken ? 1 : 0;
  }
  return 0;
}

size_t RowFormat::BytesPerRow() const {
  size_t bytes = 0;
  for (const Column column : kColumns) bytes += BytesPerRow(column);
  return bytes;
}

absl::Status RowFormat::CheckRows(size_t rows) const {
  if (rows * BytesPerRow() <= kMaxEntryBytes) return absl::OkStatus();
  return absl::OutOfRangeError(absl::StrCat("its ", rows, " rows would pass the limit of ",
                                            FormatBytes(kMaxEntryBytes),
                                            ". Split it into shorter inputs."));
}

void Entry::Adopt(PerColumn<std::string> bytes) {
  auto owned = std::make_shared<const PerColumn<std::string>>(std::move(bytes));
  std::ranges::copy(*owned, columns.begin());
  storage = std::move(owned);
}

bool Entry::IsWellFormed() const {
  return std::ranges::all_of(kColumns, [this](Column column) {
    return columns[column].size() == rows * format.BytesPerRow(column);
  });
}

bool Entry::IsFinite() const {
  switch (format.dtype) {
    case DType::kFloat32:
      return NoneHasAll<uint32_t>(columns[kValues], 0x7F80'0000);
    case DType::kFloat16:
      return NoneHasAll<uint16_t>(columns[kValues], 0x7C00);
    case DType::kBfloat16:
      return NoneHasAll<uint16_t>(columns[kValues], 0x7F80);
    case DType::kInt8:
      return NoneHasAll<uint32_t>(columns[kScales], 0x7F80'0000);
  }
  return false;
}

float Entry::ValueAt(size_t index) const {
  switch (format.dtype) {
    case DType::kFloat32:
      return Load<float>(columns[kValues], index);
    case DType::kFloat16:
      return static_cast<float>(Load<_Float16>(columns[kValues], index));
    case DType::kBfloat16:
      return std::bit_cast<float>(uint32_t{Load<uint16_t>(columns[kValues], index)} << 16);
    case DType::kInt8:
      return static_cast<float>(Load<int8_t>(columns[kValues], index)) *
             Load<float>(columns[kScales], index / format.width);
  }
  return 0;
}

void Entry::AppendValues(DType type, std::string& bytes) const {
  if (type == format.dtype) {
    bytes.append(columns[kValues]);
    return;
  }
  for (size_t i = 0; i < size_t{rows} * format.width; ++i) AppendNumber(bytes, ValueAt(i));
}

void RoundValues(std::string_view floats, const RowFormat& format,
                 PerColumn<std::string>& columns) {
  std::string& values = columns[kValues];
  std::vector<float> row(format.width);
  const size_t row_bytes = row.size() * sizeof(float);
  for (; row_bytes > 0 && floats.size() >= row_bytes; floats.remove_prefix(row_bytes)) {
    std::memcpy(row.data(), floats.data(), row_bytes);
    if (format.level == Level::kWord)
      columns[kEmptyWords] += std::ranges::count(row, 0.0F) == std::ssize(row) ? '\1' : '\0';
    if (format.dtype == DType::kFloat32) {
      values += floats.substr(0, row_bytes);
    } else if (format.dtype == DType::kFloat16) {
      for (const float value : row) AppendNumber(values, static_cast<_Float16>(value));
    } else if (format.dtype == DType::kBfloat16) {
      for (const float value : row) AppendNumber(values, ToBfloat16(value));
    } else {
      AppendNumber(columns[kScales], AppendInt8(row, values));
    }
  }
}

}  // namespace embank
