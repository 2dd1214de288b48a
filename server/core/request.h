#pragma once

#include <cstddef>
#include <vector>

#include "base/entry.h"
#include "base/hash.h"
#include "base/input.h"
#include "base/view.h"
#include "server/core/models.h"

namespace embank {

struct BoundView {
  ModelPtr model;
  View view;
  ViewId id;
};

// A request for entries, whichever way it came in: each input under each view.
struct ResolvedRequest {
  std::vector<BoundView> views;
  std::vector<Input> inputs;
  bool omits_columns = false;  // Then a hit may come without them.
  bool only_stored = false;    // Then a miss fails with NOT_FOUND.
};

// The outcomes of consecutive inputs of a request.
struct Page {
  size_t first_input = 0;
  std::vector<std::vector<Outcome>> by_view;
};

}  // namespace embank
