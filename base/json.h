#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

#include "absl/status/statusor.h"
#include "base/system/file.h"

namespace embank {

// Parses JSON from outside: the error names the cause, and deep nesting is refused.
absl::StatusOr<nlohmann::json> ParseJson(std::string_view text);

absl::StatusOr<nlohmann::json> ReadJson(const fs::path& path);

}  // namespace embank
