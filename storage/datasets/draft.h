#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "storage/datasets/dataset.h"
#include "storage/datasets/dataset_writer.h"
#include "storage/store.h"

namespace embank {

// A data set that is being defined. Nothing shows of it before Publish.
//
// It writes nothing for as long as the rows equal those that the name has already. So defining a
// data set again needs no disk, and checks the stored one on the way.
class DatasetDraft {
 public:
  // A store that `is_read_only` takes only what it has already.
  static absl::StatusOr<DatasetDraft> Start(Store& store, std::string name, DatasetHeader header,
                                            bool is_read_only = false);

  const DatasetHeader& header() const { return header_; }
  int64_t rows() const { return rows_; }

  absl::Status Add(const DatasetRow& row);
  // Does now whatever of Publish takes long. No rows may follow.
  absl::Status Finish();
  // Makes the name stand for it, durably. `before` gets the path of its file, if it is to have one.
  absl::StatusOr<DatasetPtr> Publish(absl::FunctionRef<absl::Status(const fs::path&)> before =
                                         [](const fs::path&) { return absl::OkStatus(); });

 private:
  DatasetDraft(Store::State& state, std::string name, DatasetHeader header, bool is_read_only)
      : state_(&state),
        name_(std::move(name)),
        header_(std::move(header)),
        is_read_only_(is_read_only) {}

  // What the name stands for, as its file is on disk. Null if there is none, or it is damaged.
  DatasetPtr OpenLatest() const;
  absl::Status StartWriting();

  Store::State* state_;
  std::string name_;
  DatasetHeader header_;
  bool is_read_only_;
  int64_t rows_ = 0;
  DatasetPtr equal_;  // It has all rows so far, unless there is a writer.
  std::unique_ptr<DatasetWriter> writer_;
};

}  // namespace embank
