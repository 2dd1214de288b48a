#include "encoder/network/stored_rows.h"

#include <limits>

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

}  // namespace embank
