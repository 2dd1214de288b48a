#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "base/dataset.h"
#include "base/system/file.h"
#include "storage/datasets/file_format.h"
#include "storage/direct/mapped_file.h"

namespace embank {

class Dataset;
using DatasetPtr = std::shared_ptr<const Dataset>;

// One version of a data set, read from its file by position. It stays readable after that file has
// been replaced or removed. Whatever it reads is checked, and fails with DATA_LOSS. Thread-safe.
class Dataset {
 public:
  using VisitHead = absl::FunctionRef<absl::Status(int64_t position, const RowHead& head,
                                                   std::string_view cells)>;

  static absl::StatusOr<DatasetPtr> Open(const fs::path& path, std::string name);

  const std::string& name() const { return name_; }
  const std::string& id() const { return footer_.id; }
  int64_t rows() const { return footer_.rows; }
  const DatasetHeader& header() const { return footer_.header; }
  const std::set<std::string>& forms() const { return footer_.forms; }

  // Each position must be below rows().
  absl::Status ForEachHead(std::span<const int64_t> positions, VisitHead visit) const;
  absl::StatusOr<DatasetRow> ReadRow(int64_t position) const;

  // In order. It fails with CANCELLED once `stop`, which may be null, returns true.
  absl::Status ForEachRow(const std::function<bool()>& stop,
                          absl::FunctionRef<absl::Status(const DatasetRow&)> visit) const;
  absl::Status Verify(const std::function<bool()>& stop) const;

 private:
  Dataset(std::string name, std::shared_ptr<const MappedFile> file, DatasetFooter footer)
      : name_(std::move(name)), file_(std::move(file)), footer_(std::move(footer)) {}

  // Only within SurviveBusError. Empty if the index is damaged.
  std::string_view HeadAt(int64_t position) const;

  const std::string name_;
  const std::shared_ptr<const MappedFile> file_;
  const DatasetFooter footer_;
};

absl::Status DamagedDataset(std::string_view name);

}  // namespace embank
