// A data set is a named, ordered list of inputs, with columns.

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "base/input.h"
#include "base/options.h"

namespace embank {

inline constexpr size_t kMaxDatasetColumns = 1024;
inline constexpr size_t kMaxCellsBytes = size_t{1} << 20;  // Of all of one row's columns.

// The numbers are those of the wire, and the names those of stored files.
enum class ColumnType : uint8_t { kInt64 = 1, kFloat64, kBool, kText };
constexpr auto Names(ColumnType) {
  return std::to_array<std::string_view>({"int64", "float64", "bool", "text"});
}

struct DatasetColumn {
  std::string name;
  ColumnType type = ColumnType::kText;
  bool is_list = false;
  bool has_nulls = false;

  bool operator==(const DatasetColumn&) const = default;
};

// One column of consecutive rows, laid out as embank.proto's message of this name.
struct ColumnData {
  std::string values;
  std::string text_sizes;
  std::string list_lengths;
  std::string nulls;

  void AddText(std::string_view text);
  void Append(const ColumnData& later);
  size_t bytes() const {
    return values.size() + text_sizes.size() + list_lengths.size() + nulls.size();
  }
};

// What is known of a data set before its first row. admin.proto explains the fields.
struct DatasetHeader {
  std::vector<DatasetColumn> columns;
  bool has_documents = false;
  int context_limit = 0;

  bool operator==(const DatasetHeader&) const = default;
};

struct DatasetRow {
  Input input;
  Words words;  // Of a text whose words are not just what its spaces separate.
  bool continues_document = false;
  std::string cells;  // Its columns, as SplitIntoRows writes them.

  bool operator==(const DatasetRow&) const = default;
};

absl::Status CheckDatasetName(std::string_view name);
absl::Status CheckHeader(const DatasetHeader& header);

// The cells of each of `rows` rows. It fails unless `data` has just those, for each column.
absl::StatusOr<std::vector<std::string>> SplitIntoRows(std::span<const DatasetColumn> columns,
                                                       std::span<const ColumnData> data,
                                                       size_t rows);
// The way back: adds one row to `data`, which has an element for each column.
void AppendCells(std::span<const DatasetColumn> columns, std::string_view cells,
                 std::span<ColumnData> data);

}  // namespace embank
