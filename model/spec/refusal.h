// A model that embank can't run exactly is refused with UNIMPLEMENTED, and a safe way to run it.

#pragma once

#include <string_view>

#include "absl/status/status.h"

namespace embank {

// Marks a refusal of something that the Python libraries would pass over in silence.
absl::Status NeedsOwnCode(absl::Status refusal);

// Adds the way out to a refusal of the model `name`. Any other status is returned as it is.
absl::Status WithWayOut(const absl::Status& status, std::string_view name, bool is_pipeline);

}  // namespace embank
