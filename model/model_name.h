#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "base/file.h"

namespace embank {

// The parts of "name" or "name@fingerprint".
struct PinnedName {
  std::string name;
  std::string fingerprint;  // Empty if there is none.
};

// Only 64 hex digits are a fingerprint; whatever else follows an @ is part of the name.
PinnedName SplitFingerprint(std::string_view text);

// What starts the source of a model in Python.
inline constexpr std::string_view kPythonScheme = "python:";

// The parts of "NAME=SOURCE", or an empty name. Folders such as "lr=0.1" are common, so one that
// exists is never split.
std::pair<std::string, std::string> SplitAlias(const std::string& text,
                                               const fs::path& working_directory);

// The parts of "owner/repository" or "owner/repository@revision".
struct HubName {
  std::string repository;
  std::string revision = "main";

  // Whether the Hub could have such a name. Both parts are then safe in a path.
  bool IsValid() const;
};

HubName SplitRevision(std::string_view name);

// Whether `path` stays within the folder that it is relative to.
bool IsContainedPath(std::string_view path);

}  // namespace embank
