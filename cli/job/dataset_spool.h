#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "base/system/file.h"
#include "corpus/column_types.h"
#include "corpus/record.h"
#include "embank/v1/admin.pb.h"

namespace embank {

// What --dataset, --keep and --words ask for.
struct DatasetPlan {
  std::string name;                  // Empty if there is to be no data set.
  std::vector<std::string> columns;  // A name for each of ReadOptions::kept.
  bool has_words = false;            // In place of its texts.
};

// Makes a record bad if a data set would refuse it.
void ScreenForDataset(Record& record);

// Holds a corpus's records on disk until the last has told the types of the columns.
class DatasetSpool {
 public:
  // Its file in `folder` has no name.
  static absl::StatusOr<std::unique_ptr<DatasetSpool>> Create(DatasetPlan plan,
                                                              const fs::path& folder);

  // A bad record is left out.
  absl::Status Add(const Record& record, bool starts_file);

  // Passes on the messages of a definition. It may be repeated.
  absl::Status Send(absl::FunctionRef<absl::Status(v1::DefineDatasetRequest&)> send);

 private:
  DatasetSpool(DatasetPlan plan, PendingFile file)
      : plan_(std::move(plan)),
        file_(std::move(file)),
        guesses_(plan_.columns.size()),
        gathered_(plan_.columns.size()) {}

  absl::Status WritePart();

  const DatasetPlan plan_;
  PendingFile file_;
  std::vector<size_t> part_sizes_;
  std::vector<ColumnGuess> guesses_;
  bool follows_border_ = true;
  // What is not in the file yet.
  v1::DefineDatasetRequest part_;
  std::vector<ColumnData> gathered_;
  size_t part_bytes_ = 0;
};

// Such as "data set reviews/train: 1000 inputs; columns id (int64), tags (list of text)".
std::string DescribeDataset(const v1::Dataset& dataset);

}  // namespace embank
