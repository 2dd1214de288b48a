#pragma once

#include <string>
#include <string_view>

namespace embank {

// The parts of "owner/repository" or "owner/repository@revision".
struct HubName {
  std::string repository;
  std::string revision = "main";

  // Whether the Hub could have such a name. Both parts are then safe in a path.
  bool IsValid() const;
};

HubName SplitRevision(std::string_view name);

}  // namespace embank
