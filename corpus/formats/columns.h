// Which fields of a table make an input.

#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "base/input.h"

namespace embank {

// Returns the positions in `names` of those `wanted`, or else of the obvious ones. Case and
// surrounding spaces count only to break a tie. NOT_FOUND if there are none. An error reads on from
// the file's name.
absl::StatusOr<std::vector<size_t>> FindColumns(std::span<const std::string> names,
                                                std::span<const std::string> wanted);

// One field as it is, or two texts as a pair.
absl::StatusOr<Input> JoinFields(std::vector<Input> fields);

// The error for a field that holds `what`, such as "null".
absl::Status NotText(std::string_view column, std::string_view what);

}  // namespace embank
