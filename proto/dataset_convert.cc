#include "proto/dataset_convert.h"

#include <utility>

#include "proto/convert.h"

namespace embank {

v1::DatasetColumn ToProto(const DatasetColumn& column) {
  v1::DatasetColumn message;
  message.set_name(column.name);
  message.set_type(static_cast<v1::ColumnType>(column.type));
  message.set_is_list(column.is_list);
  message.set_has_nulls(column.has_nulls);
  return message;
}

absl::StatusOr<DatasetColumn> FromProto(const v1::DatasetColumn& column) {
  EMBANK_RETURN_IF_ERROR(CheckKnownFields(column));
  EMBANK_ASSIGN_OR_RETURN(const ColumnType type,
                          EnumFromProto<ColumnType>("a column's type", column.type()));
  return DatasetColumn{.name = column.name(),
                       .type = type,
                       .is_list = column.is_list(),
                       .has_nulls = column.has_nulls()};
}

v1::ColumnData ToProto(ColumnData data, size_t column) {
  v1::ColumnData message;
  message.set_column(column);
  message.set_values(std::move(data.values));
  message.set_text_sizes(std::move(data.text_sizes));
  message.set_list_lengths(std::move(data.list_lengths));
  message.set_nulls(std::move(data.nulls));
  return message;
}

ColumnData FromProto(const v1::ColumnData& data) {
  return {.values = data.values(),
          .text_sizes = data.text_sizes(),
          .list_lengths = data.list_lengths(),
          .nulls = data.nulls()};
}

}  // namespace embank
