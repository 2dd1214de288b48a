#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cpp/client.h"
#include "client/cpp/transport.h"

namespace embank {

// Joins the replies to one or more requests into one view's Batch.
class BatchBuilder {
 public:
  BatchBuilder(const RowFormat& format, size_t inputs, bool has_columns);

  void Refuse(size_t position, absl::Status reason) {
    outcomes_[position].entry = std::move(reason);
  }

  // `positions` tells where in the batch each of the request's inputs belongs, in rising order.
  absl::Status Add(Reply& reply, size_t view, std::span<const size_t> positions);

  absl::StatusOr<Batch> Finish() &&;

 private:
  struct Storage {
    PerColumn<std::string> columns;
    std::shared_ptr<const void> slot;
    std::string_view slot_values;  // Instead of columns[kValues], for a batch of one reply.
  };

  absl::Status Describe(const v1::Entries& entries, std::span<const size_t> positions,
                        size_t& described);

  const RowFormat format_;
  const bool has_columns_;
  std::vector<Outcome> outcomes_;
  std::vector<Key> keys_;
  size_t rows_ = 0;
  std::shared_ptr<Storage> storage_ = std::make_shared<Storage>();
};

}  // namespace embank
