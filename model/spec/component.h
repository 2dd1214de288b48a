// A text encoder that is part of a diffusers pipeline, as the pipeline's model_index.json has it.

#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "model/spec/config.h"
#include "model/spec/transformer_spec.h"

namespace embank {

inline constexpr const char* kModelIndex = "model_index.json";

struct Component {
  std::string model_class;
  std::string tokenizer_folder;  // Beside the encoder's.
  std::string tokenizer_class;
  bool pads_right = false;  // The pipeline overrules its tokenizer's side.
};

// What the pipeline in `root` says of its folder `name`. Nothing if that is a model by itself.
absl::StatusOr<std::optional<Component>> FindComponent(ModelFiles& root, const std::string& name);

// Makes `spec` the class that the pipeline loads, and notes in `files` what that changes.
absl::Status FollowModelClass(const Component& component, std::string_view architecture,
                              ModelFiles& files, TransformerSpec& spec);

// The error for naming a whole pipeline. `name` is that of its folder or repository.
absl::Status AskForComponent(ModelFiles& root, std::string_view name);

}  // namespace embank
