#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "embank/v1/local.pb.h"
#include "server/core/request.h"

namespace embank {

// Where each entry's values go in a slot: view after view and batch after batch, packed or padded
// as the offer says.
class SlotLayout {
 public:
  // The offer's batches must add up to the request's inputs.
  SlotLayout(const ResolvedRequest& request, const v1::SlotOffer& offer,
             absl::FunctionRef<size_t(size_t view, size_t input)> rows);

  size_t bytes() const { return bytes_; }
  const std::vector<v1::Placement>& placements() const { return placements_; }
  // The offset of each input, and then the end.
  std::span<const size_t> starts(size_t view) const { return starts_[view]; }

  // Fills that entry's range: its values, and then zeros.
  void Write(size_t view, size_t input, std::string_view values, std::span<char> slot) const;

 private:
  std::vector<std::vector<size_t>> starts_;
  std::vector<v1::Placement> placements_;
  size_t bytes_ = 0;
};

}  // namespace embank
