#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/entry.h"
#include "base/model_description.h"
#include "base/options.h"

namespace embank {

// A view as a user asks for it. What is unset takes its default; see docs/views.md.
struct ViewOptions {
  std::string model;  // A name, or name@fingerprint.
  std::optional<Level> level;
  std::vector<int> layers;
  bool all_layers = false;
  std::optional<Combine> combine;
  std::optional<Pool> pool;
  std::optional<bool> normalize;
  std::optional<std::string> prompt;
  std::optional<std::string> prompt_name;
  std::optional<int> dimensions;
  std::optional<int> max_tokens;
  std::optional<Overflow> overflow;
  std::optional<DType> dtype;
  std::optional<Precision> precision;
};

enum class Normalize : uint8_t {
  kNo = 1,
  kYes,
  // sentence-transformers cuts to `dimensions` after a model's own Normalize module.
  kBeforeCut,
};
constexpr auto Names(Normalize) {
  return std::to_array<std::string_view>({"no", "yes", "before_cut"});
}

// A view of one model in canonical form: options that mean the same give equal Views.
struct View {
  RowFormat format;
  std::vector<int> layers;  // 0 is the embeddings.
  Combine combine = Combine::kConcat;
  std::vector<Pool> pools;  // Concatenated. None at token level.
  bool head = false;        // Apply the model's Dense modules.
  Normalize normalize = Normalize::kNo;
  std::string prompt;
  int max_tokens = 0;
  Overflow overflow = Overflow::kError;
  Precision precision = Precision::kAuto;

  bool operator==(const View&) const = default;
};

// What a daemon tells a client of a view.
struct ViewInfo {
  std::string model;  // name@fingerprint
  std::string id;
  std::string canonical_text;
  RowFormat format;
};

absl::StatusOr<View> ResolveView(const ViewOptions& options, const ModelDescription& model);

}  // namespace embank
