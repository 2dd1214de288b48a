#include "corpus/parquet/table_writer.h"

#include <nlohmann/json.hpp>

#include "base/bytes.h"
#include "base/status.h"

namespace embank {

std::vector<TableColumn> VectorColumns(const RowFormat& format, const std::string& suffix) {
  const bool is_list = format.level != Level::kSentence;
  std::vector<TableColumn> columns = {
      {.column = {.name = "values" + suffix, .is_list = is_list, .has_nulls = true},
       .width = format.width}};
  if (is_list) columns.push_back({{.name = "length" + suffix, .type = ColumnType::kInt64}});
  return columns;
}

void AppendVectors(std::optional<std::string_view> values, const RowFormat& format,
                   std::span<ColumnData> columns) {
  columns[0].nulls += values ? '\0' : '\1';
  columns[0].values += values.value_or("");
  if (format.level == Level::kSentence) return;
  const size_t rows = values.value_or("").size() / (format.width * sizeof(float));
  AppendNumber<uint32_t>(columns[0].list_lengths, rows);
  AppendNumber<int64_t>(columns[1].values, rows);
}

absl::StatusOr<std::unique_ptr<TableWriter>> TableWriter::Create(
    const fs::path& path, std::span<const TableColumn> columns, const std::string& note) {
  EMBANK_ASSIGN_OR_RETURN(PendingFile file, PendingFile::Create(path));
  EMBANK_ASSIGN_OR_RETURN(std::unique_ptr<Script> script, Script::Start("write_parquet"));
  std::unique_ptr<TableWriter> writer(
      new TableWriter(path, std::move(file), std::move(script), columns.size()));
  nlohmann::json described = nlohmann::json::array();
  for (const auto& [column, width] : columns)
    described.push_back({column.name, Name(column.type), width, column.is_list, column.has_nulls});
  EMBANK_RETURN_IF_ERROR(writer->Send({described.dump(), note}));
  EMBANK_RETURN_IF_ERROR(writer->WriteAnswer());
  return writer;
}

absl::Status TableWriter::EndRows(size_t count) {
  // A group of rows is held in memory until it is written.
  constexpr size_t kGroupBytes = 16 << 20;
  rows_ += count;
  size_t bytes = 0;
  for (const ColumnData& column : columns_) bytes += column.bytes();
  return bytes < kGroupBytes ? absl::OkStatus() : WriteGroup();
}

absl::Status TableWriter::Commit() {
  if (rows_ > 0) EMBANK_RETURN_IF_ERROR(WriteGroup());
  EMBANK_RETURN_IF_ERROR(Send({"0"}));
  EMBANK_RETURN_IF_ERROR(WriteAnswer());
  return file_.Commit();
}

absl::Status TableWriter::WriteGroup() {
  EMBANK_RETURN_IF_ERROR(Send({absl::StrCat(std::exchange(rows_, 0))}));
  for (ColumnData& column : columns_) {
    EMBANK_RETURN_IF_ERROR(
        Send({column.values, column.text_sizes, column.list_lengths, column.nulls}));
    column = {};
  }
  return WriteAnswer();
}

absl::Status TableWriter::Send(std::initializer_list<std::string_view> messages) {
  for (const std::string_view message : messages)
    EMBANK_RETURN_IF_ERROR(Within("cannot write " + path_.string(), script_->Send(message)));
  return absl::OkStatus();
}

absl::Status TableWriter::WriteAnswer() {
  EMBANK_ASSIGN_OR_RETURN(const std::string bytes,
                          Within("cannot write " + path_.string(), script_->Receive()));
  return file_.Append(bytes);
}

}  // namespace embank
