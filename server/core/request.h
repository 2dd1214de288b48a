#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "base/entry.h"
#include "base/hash.h"
#include "base/input.h"
#include "base/view.h"
#include "server/core/models.h"
#include "server/datasets/selection.h"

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
  std::optional<Selection>
      rows;  // Instead of `inputs`. Theirs are read only where they are needed.
  // By view, for each input. With `only_hits`, some may have come without their input.
  std::vector<std::vector<Key>> keys;
  bool omits_columns = false;    // Then a hit may come without them.
  bool omits_truncated = false;  // Then no entry is reported as truncated.
  bool only_stored = false;      // Then a miss fails with NOT_FOUND.
  bool only_hits = false;        // Then Hits answers it, or nothing does.
  bool with_keys = false;
  bool hides_tokens = false;
  size_t max_bytes = SIZE_MAX;  // Of what Hits answers.

  size_t size() const { return keys.front().size(); }
};

// Sets `keys` from the inputs, or from `texts` in their place. Where it has keys already, these
// fill its gaps, which are zeros.
absl::Status AddKeys(ResolvedRequest& request, std::span<const std::string* const> texts = {});

// Whether an entry may be made of `input`, whose context has been trimmed.
absl::Status CheckInputFor(const BoundView& bound, const Input& input);

// There is no mask, so the model would attend to padding. Even a stored entry is refused, since the
// first release computed such inputs.
absl::Status RefusePadding(const Input& input, const BoundView& view);
bool HasPaddedInput(const ResolvedRequest& request, const BoundView& view);

// The outcomes of consecutive inputs of a request.
struct Page {
  size_t first_input = 0;
  std::vector<std::vector<Outcome>> by_view;
};

}  // namespace embank
