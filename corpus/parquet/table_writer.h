#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "base/dataset.h"
#include "base/entry.h"
#include "base/system/file.h"
#include "base/system/script.h"

namespace embank {

struct TableColumn {
  DatasetColumn column;
  uint32_t width = 0;  // If not 0, each item is so many float32, and a null has no item.
};

// The columns for one view's rows: their values, and above sentence level their number.
std::vector<TableColumn> VectorColumns(const RowFormat& format, const std::string& suffix);
// Adds an input's float32 values to those columns, or else a null.
void AppendVectors(std::optional<std::string_view> values, const RowFormat& format,
                   std::span<ColumnData> columns);

// Streams rows into a Parquet file, which does not appear before Commit. write_parquet.py makes the
// bytes.
class TableWriter {
 public:
  // `note`, unless it is empty, goes into the schema's metadata under "embank".
  static absl::StatusOr<std::unique_ptr<TableWriter>> Create(const fs::path& path,
                                                             std::span<const TableColumn> columns,
                                                             const std::string& note = "");

  // Append to each of these, and then call EndRows.
  std::span<ColumnData> columns() { return columns_; }
  absl::Status EndRows(size_t count);

  absl::Status Commit();

 private:
  TableWriter(fs::path path, PendingFile file, std::unique_ptr<Script> script, size_t columns)
      : path_(std::move(path)),
        file_(std::move(file)),
        script_(std::move(script)),
        columns_(columns) {}

  absl::Status Send(std::initializer_list<std::string_view> messages);
  absl::Status WriteAnswer();
  absl::Status WriteGroup();

  const fs::path path_;
  PendingFile file_;
  const std::unique_ptr<Script> script_;
  std::vector<ColumnData> columns_;
  size_t rows_ = 0;
};

}  // namespace embank
