#include "encoder/entries.h"

#include <limits>
#include <utility>

#include "encoder/forward/transfer.h"

namespace embank {

at::ScalarType ScalarTypeOf(DType dtype) {
  switch (dtype) {
    case DType::kFloat32:
      return at::kFloat;
    case DType::kFloat16:
      return at::kHalf;
    case DType::kBfloat16:
      return at::kBFloat16;
    case DType::kInt8:
      return at::kChar;
  }
  return at::kFloat;
}

StoredRows::StoredRows(const at::Tensor& rows, DType dtype) : values_(rows) {
  if (dtype == DType::kInt8) {
    // A NaN or an infinity reaches its row's scale, and so is noticed.
    const at::Tensor scales = rows.abs().amax(1, /*keepdim=*/true).div_(INT8_MAX);
    values_ = rows.div(scales.clamp_min(std::numeric_limits<float>::min())).round_();
    scales_ = Download(scales);
  }
  values_ = Download(values_.to(ScalarTypeOf(dtype)));
}

void StoredRows::CopyTo(PerColumn<std::string>& columns, size_t first_row, size_t rows) const {
  const auto copy = [&](const at::Tensor& all) {
    const size_t row_bytes = all.size(1) * all.element_size();
    return std::string(static_cast<const char*>(all.const_data_ptr()) + (first_row * row_bytes),
                       rows * row_bytes);
  };
  if (rows == 0) return;
  columns[kValues] = copy(values_);
  if (scales_.defined()) columns[kScales] = copy(scales_);
}

Entry MakeEntry(const Sequence& sequence, const RowFormat& format, std::span<const TokenRange> rows,
                DType computed_in, PerColumn<std::string> columns) {
  const auto append = [&columns](Column column, auto value) {
    columns[column].append(reinterpret_cast<const char*>(&value), sizeof(value));
  };
  if (format.level == Level::kToken) {
    for (const Token& token : sequence.tokens) {
      append(kTokenIds, token.id);
      append(kOffsets, token.begin);
      append(kOffsets, token.end);
      append(kWordIds, token.word);
      append(kTypeIds, static_cast<uint8_t>(token.type_id));
    }
  } else if (format.level == Level::kWord) {
    for (const TokenRange& row : rows)
      append(kEmptyWords, static_cast<uint8_t>(row.begin == row.end));
  }
  Entry entry{.format = format,
              .rows = static_cast<uint32_t>(rows.size()),
              .truncated = sequence.truncated,
              .computed_in = computed_in};
  entry.Adopt(std::move(columns));
  return entry;
}

}  // namespace embank
