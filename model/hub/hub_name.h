#pragma once

#include <string>
#include <string_view>

namespace embank {

// The parts of "owner/repository" or "owner/repository/subfolder", with or without "@revision".
struct HubName {
  std::string repository;
  std::string revision = "main";
  std::string subfolder;  // Such as a diffusers pipeline's "text_encoder".

  // Whether the Hub could have such a name. Its parts are then safe in a path.
  bool IsValid() const;

  // The name of the same model at another revision.
  std::string At(std::string_view other_revision) const;
};

HubName SplitRevision(std::string_view name);

}  // namespace embank
