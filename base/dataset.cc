#include "base/dataset.h"

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "base/bytes.h"
#include "base/status.h"
#include "base/text.h"

namespace embank {
namespace {

// A data set's name becomes a file's, with a few letters more.
constexpr size_t kMaxNameBytes = 200;

size_t BytesOfItems(ColumnType type, size_t count, std::string_view text_sizes) {
  if (type != ColumnType::kText) return count * (type == ColumnType::kBool ? 1 : sizeof(int64_t));
  size_t bytes = 0;
  for (ByteReader sizes(text_sizes); !sizes.rest().empty();) bytes += sizes.TakeNumber<uint32_t>();
  return bytes;
}

// The four arrays of a column. Within a row's cells they are one and the same.
struct CellSource {
  ByteReader& nulls;
  ByteReader& list_lengths;
  ByteReader& text_sizes;
  ByteReader& values;
};

// In the order of CellSource.
std::array<std::string_view, 4> TakeParts(const DatasetColumn& column, const CellSource& source) {
  const std::string_view null = source.nulls.Take(column.has_nulls ? 1 : 0);
  const std::string_view length = source.list_lengths.Take(column.is_list ? sizeof(uint32_t) : 0);
  const size_t count = column.is_list ? ByteReader(length).TakeNumber<uint32_t>() : 1;
  const std::string_view sizes =
      source.text_sizes.Take(column.type == ColumnType::kText ? count * sizeof(uint32_t) : 0);
  return {null, length, sizes, source.values.Take(BytesOfItems(column.type, count, sizes))};
}

absl::Status CheckItems(const DatasetColumn& column, const ColumnData& data) {
  const auto is_no_flag = [](uint8_t byte) { return byte > 1; };
  if (std::ranges::any_of(data.nulls, is_no_flag) ||
      (column.type == ColumnType::kBool && std::ranges::any_of(data.values, is_no_flag)))
    return Invalid("it has a byte other than 0 or 1.");
  ByteReader texts(data.values);
  for (ByteReader sizes(data.text_sizes); !sizes.rest().empty();)
    EMBANK_RETURN_IF_ERROR(CheckUtf8(texts.Take(sizes.TakeNumber<uint32_t>())));
  return absl::OkStatus();
}

absl::Status AddColumn(const DatasetColumn& column, const ColumnData& data,
                       std::span<std::string> rows) {
  std::array arrays = {ByteReader(data.nulls), ByteReader(data.list_lengths),
                       ByteReader(data.text_sizes), ByteReader(data.values)};
  for (std::string& cells : rows) {
    for (const std::string_view part :
         TakeParts(column, {arrays[0], arrays[1], arrays[2], arrays[3]}))
      cells += part;
  }
  if (!std::ranges::all_of(arrays, &ByteReader::is_used_up))
    return Invalid("it does not have one value for each of the ", rows.size(), " inputs.");
  return CheckItems(column, data);
}

}  // namespace

void ColumnData::AddText(std::string_view text) {
  AppendNumber<uint32_t>(text_sizes, text.size());
  values += text;
}

void ColumnData::Append(const ColumnData& later) {
  values += later.values;
  text_sizes += later.text_sizes;
  list_lengths += later.list_lengths;
  nulls += later.nulls;
}

absl::Status CheckDatasetName(std::string_view name) {
  const auto is_allowed = [](char letter) {
    return absl::ascii_isalnum(letter) || !absl::ascii_isascii(letter) ||
           absl::StrContains("._-", letter);
  };
  bool is_name = name.size() <= kMaxNameBytes && Printable(name) == name;
  for (const std::string_view part : absl::StrSplit(name, '/')) {
    is_name &= !part.empty() && part.front() != '.' && part.front() != '-' &&
               std::ranges::all_of(part, is_allowed);
  }
  if (is_name) return absl::OkStatus();
  return Invalid(Quote(name), " can't be a data set's name. Use up to ", kMaxNameBytes,
                 " bytes of letters, digits, dots, dashes and underscores, with / between parts, "
                 "as in reviews/train. No part may start with a dot or a dash.");
}

absl::Status CheckHeader(const DatasetHeader& header) {
  if (header.columns.size() > kMaxDatasetColumns)
    return Invalid("a data set takes at most ", kMaxDatasetColumns, " columns.");
  if (header.context_limit < 0) return Invalid("context_limit can't be negative.");
  std::set<std::string_view> names;
  for (const DatasetColumn& column : header.columns) {
    const std::string& name = column.name;
    if (name.empty() || name.size() > kMaxNameBytes || !CheckUtf8(name).ok()) {
      return Invalid(Quote(name), " can't be a column's name. Use 1 to ", kMaxNameBytes,
                     " bytes of UTF-8.");
    }
    if (!names.insert(name).second) return Invalid("two columns are named ", Quote(name), ".");
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> SplitIntoRows(std::span<const DatasetColumn> columns,
                                                       std::span<const ColumnData> data,
                                                       size_t rows) {
  std::vector<std::string> cells(rows);
  for (size_t index = 0; index < columns.size(); ++index) {
    EMBANK_RETURN_IF_ERROR(Within(absl::StrCat("column ", Quote(columns[index].name)),
                                  AddColumn(columns[index], data[index], cells)));
  }
  return cells;
}

void AppendCells(std::span<const DatasetColumn> columns, std::string_view cells,
                 std::span<ColumnData> data) {
  ByteReader row(cells);
  for (size_t index = 0; index < columns.size(); ++index) {
    const auto [null, length, sizes, values] = TakeParts(columns[index], {row, row, row, row});
    if (!null.empty()) data[index].nulls += null;
    if (!length.empty()) data[index].list_lengths += length;
    if (!sizes.empty()) data[index].text_sizes += sizes;
    data[index].values += values;
  }
}

}  // namespace embank
