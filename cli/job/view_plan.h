// From flags and a config file to the views that a command works on.

#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/view.h"
#include "cli/config.h"

namespace embank {

struct ViewFlags {
  std::vector<std::string> models;
  ViewOptions common;
  std::vector<std::string> views;  // Each is a name, and perhaps options such as level=word.
};

struct PlannedView {
  std::string label;    // Tells it from the others, and is safe in a file's name.
  ViewOptions options;  // Its model is as `serve --model` takes it.
};

// A view without a model is one view for each of the models. A flag's model that no view uses is an
// error.
absl::StatusOr<std::vector<PlannedView>> PlanViews(const ViewFlags& flags,
                                                   const ConfigFile& config);

// `models`, and those that only the config file's views name.
absl::StatusOr<std::vector<std::string>> ModelsToServe(const std::vector<std::string>& models,
                                                       const ConfigFile& config);

// Each once, in order.
std::vector<std::string> ModelsOf(std::span<const PlannedView> views);

}  // namespace embank
