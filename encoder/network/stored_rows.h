// From a view's float32 rows to the bytes that are stored. Like LibTorch, it reports errors by
// throwing.

#pragma once

#include <ATen/core/Tensor.h>

#include <string>

#include "base/entry.h"

namespace embank {

at::ScalarType ScalarTypeOf(DType dtype);

// Rows in their stored type, on the CPU.
class StoredRows {
 public:
  StoredRows(const at::Tensor& rows, DType dtype);

  // Sets the values, and any scales.
  void CopyTo(PerColumn<std::string>& columns, size_t first_row, size_t rows) const;

 private:
  at::Tensor values_;
  at::Tensor scales_;
};

}  // namespace embank
