// From a view's float32 rows to entries. Like LibTorch, it reports errors by throwing.

#pragma once

#include <ATen/core/Tensor.h>

#include <span>
#include <string>

#include "base/entry.h"
#include "encoder/pooling.h"
#include "encoder/tokens/sequence.h"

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

// Adds what describes the rows to `columns`.
Entry MakeEntry(const Sequence& sequence, const RowFormat& format, std::span<const TokenRange> rows,
                DType computed_in, PerColumn<std::string> columns);

}  // namespace embank
