#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "embank/v1/embank.pb.h"
#include "storage/datasets/dataset.h"
#include "storage/store.h"

namespace embank {

// Some rows and columns of one version of a data set.
struct Selection {
  static absl::StatusOr<Selection> Resolve(Store& store, const v1::DatasetRows& rows);

  DatasetPtr dataset;
  std::vector<int64_t> positions;
  std::vector<size_t> columns;
};

// Gathers the columns of a selection's rows. The selection must outlive it.
class ColumnGatherer {
 public:
  explicit ColumnGatherer(const Selection& selection)
      : selection_(selection), data_(selection.dataset->header().columns.size()) {}

  void Add(std::string_view cells);
  // Of all of the rows' columns, selected or not.
  size_t bytes() const { return bytes_; }
  // One for each selected column. It then starts afresh.
  std::vector<v1::ColumnData> Take();

 private:
  const Selection& selection_;
  std::vector<ColumnData> data_;
  size_t bytes_ = 0;
};

v1::Dataset Describe(const Dataset& dataset);

}  // namespace embank
