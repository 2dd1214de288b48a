#pragma once

#include <optional>

#include "base/input.h"
#include "base/view.h"

namespace embank {

// `input` with just the context that `view` looks at, or nothing if it has no more than that. Keys
// are made after this, so that it does not matter how much a client sends.
std::optional<Input> TrimContext(const Input& input, const View& view);

}  // namespace embank
