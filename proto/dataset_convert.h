// Between the messages about data sets and the plain types of base/dataset.h.

#pragma once

#include "absl/status/statusor.h"
#include "base/dataset.h"
#include "embank/v1/embank.pb.h"

namespace embank {

v1::DatasetColumn ToProto(const DatasetColumn& column);
absl::StatusOr<DatasetColumn> FromProto(const v1::DatasetColumn& column);

v1::ColumnData ToProto(ColumnData data, size_t column);
ColumnData FromProto(const v1::ColumnData& data);

}  // namespace embank
