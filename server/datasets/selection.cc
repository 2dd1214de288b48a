#include "server/datasets/selection.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"
#include "base/status.h"
#include "base/text.h"
#include "proto/convert.h"
#include "proto/dataset_convert.h"
#include "storage/datasets/datasets.h"

namespace embank {

absl::StatusOr<Selection> Selection::Resolve(Store& store, const v1::DatasetRows& rows) {
  EMBANK_RETURN_IF_ERROR(CheckKnownFields(rows));
  if (std::cmp_greater(rows.positions_size(), kMaxRequestInputs)) {
    return Invalid("a request takes at most ", kMaxRequestInputs, " positions, and this one has ",
                   rows.positions_size(), ". Split it.");
  }
  Selection selection{.positions = {rows.positions().begin(), rows.positions().end()}};
  EMBANK_ASSIGN_OR_RETURN(selection.dataset, Datasets(store).Find(rows.dataset()));
  const Dataset& dataset = *selection.dataset;
  for (const int64_t position : selection.positions) {
    if (position >= 0 && position < dataset.rows()) continue;
    return Invalid("the data set ", Quote(dataset.name()), " has ", dataset.rows(),
                   " rows, and none at position ", position, ".");
  }
  const std::vector<DatasetColumn>& columns = dataset.header().columns;
  for (const std::string& name : rows.columns()) {
    const size_t index = std::ranges::find(columns, name, &DatasetColumn::name) - columns.begin();
    if (index == columns.size()) {
      const auto append = [](std::string* out, const DatasetColumn& column) {
        out->append(Quote(column.name));
      };
      return Invalid("the data set ", Quote(dataset.name()), " has no column ", Quote(name),
                     " (it has: ", columns.empty() ? "none" : absl::StrJoin(columns, ", ", append),
                     ").");
    }
    if (std::ranges::count(selection.columns, index) > 0)
      return Invalid("the column ", Quote(name), " is asked for twice.");
    selection.columns.push_back(index);
  }
  return selection;
}

void ColumnGatherer::Add(std::string_view cells) {
  if (selection_.columns.empty()) return;
  AppendCells(selection_.dataset->header().columns, cells, data_);
  bytes_ += cells.size();
}

std::vector<v1::ColumnData> ColumnGatherer::Take() {
  std::vector<v1::ColumnData> taken;
  taken.reserve(selection_.columns.size());
  for (const size_t column : selection_.columns)
    taken.push_back(ToProto(std::move(data_[column]), taken.size()));
  std::ranges::fill(data_, ColumnData());
  bytes_ = 0;
  return taken;
}

v1::Dataset Describe(const Dataset& dataset) {
  v1::Dataset message;
  message.set_name(dataset.name());
  message.set_id(dataset.id());
  message.set_rows(dataset.rows());
  for (const DatasetColumn& column : dataset.header().columns)
    *message.add_columns() = ToProto(column);
  return message;
}

}  // namespace embank
