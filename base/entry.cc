#include "base/entry.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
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

}  // namespace embank
