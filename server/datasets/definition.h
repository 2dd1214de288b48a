#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "embank/v1/admin.pb.h"
#include "storage/datasets/draft.h"
#include "storage/store.h"

namespace embank {

// Takes the messages of one call that defines a data set. After an error, it is of no further use.
class Definition {
 public:
  Definition(Store& store, bool is_replica) : store_(store), is_replica_(is_replica) {}

  // Returns the data set after the last message, and before that an empty response.
  absl::StatusOr<v1::DefineDatasetResponse> Take(const v1::DefineDatasetRequest& request);

  // For an import, which publishes the draft itself. That is null before the first message.
  absl::Status AddRows(const v1::DefineDatasetRequest& request);
  DatasetDraft* draft() { return draft_ ? &*draft_ : nullptr; }

 private:
  absl::Status Start(const v1::DatasetHeader& message);

  Store& store_;
  const bool is_replica_;
  std::optional<DatasetDraft> draft_;
};

// For a stream that has ended before its last message.
inline absl::Status EndedEarly() {
  return absl::CancelledError("the call ended before its last message, so nothing has changed.");
}

}  // namespace embank
