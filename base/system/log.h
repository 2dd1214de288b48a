#pragma once

#include <string_view>

#include "absl/strings/str_cat.h"

namespace embank {

enum class LogLevel { kInfo, kWarning };

// Drops messages below `level` from now on.
void SetLogLevel(LogLevel level);

// Writes one line to standard error. Inputs' text never goes here.
void Log(LogLevel level, std::string_view message);

template <typename... Parts>
void LogInfo(const Parts&... parts) {
  Log(LogLevel::kInfo, absl::StrCat(parts...));
}

template <typename... Parts>
void LogWarning(const Parts&... parts) {
  Log(LogLevel::kWarning, absl::StrCat(parts...));
}

}  // namespace embank
