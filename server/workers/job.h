#pragma once

#include <functional>
#include <vector>

#include "absl/status/statusor.h"
#include "base/entry.h"
#include "base/input.h"
#include "base/view.h"

namespace embank {

// One input to compute under some views of one model. It ends exactly once: either
// `abandon_if_unwanted` returns true, or `done` is called with one result for each view.
struct Job {
  Input input;
  std::vector<View> views;
  std::function<bool()> abandon_if_unwanted;
  std::function<void(std::vector<absl::StatusOr<Entry>>)> done;

  void Fail(const absl::Status& status) const { done({views.size(), status}); }
};

}  // namespace embank
