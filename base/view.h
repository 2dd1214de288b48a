#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "base/entry.h"
#include "base/input.h"
#include "base/model.h"
#include "base/options.h"

namespace embank {

// A view as a user asks for it. What is unset takes its default; see docs/reference.md.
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
  std::optional<int> stride;
  int context = 0;
  bool fill_context = false;
  bool special_tokens = false;
  bool tokens_only = false;
  std::optional<RetrievalTask> task;
  std::optional<Padding> padding;
  std::optional<bool> final_norm;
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
  std::vector<int> layers;  // 0 is the embeddings. None if only tokens are wanted.
  Combine combine = Combine::kConcat;
  std::vector<Pool> pools;  // Concatenated. None at token level.
  bool head = false;        // Apply the model's Dense modules.
  Normalize normalize = Normalize::kNo;
  std::string prompt;
  int max_tokens = 0;
  Overflow overflow = Overflow::kError;
  Precision precision = Precision::kAuto;
  int stride = 0;                     // The tokens that one window shares with the next.
  int context = 0;                    // The most words on each side.
  bool fill_context = false;          // Of those, only as much as fits in one window.
  bool special_tokens = false;        // At word level, a row before the words and one after.
  std::optional<RetrievalTask> task;  // Only if the model takes one.
  Padding padding = Padding::kNone;
  // Whether each layer goes through the model's last norm. Unset: the last layer does.
  std::optional<bool> final_norm;

  int DefaultStride() const;

  // The rows of `input`, unless they depend on its tokens.
  std::optional<size_t> RowsOf(const Input& input) const;

  bool operator==(const View&) const = default;
};

// What a daemon tells a client of a view.
struct ViewInfo {
  std::string model;  // name@fingerprint
  std::string id;
  std::string canonical_text;
  RowFormat format;
  int context = 0;          // The most words on each side of an input that it looks at.
  int padded_rows = 0;      // The rows of every input, if it has padding.
  int32_t unknown_id = -1;  // As in ModelDescription.
};

// The word id of a token of padding.
inline constexpr int32_t kPaddingWord = -2;

// The most tokens in an input that is longer than one window.
inline constexpr int kMaxWindowedTokens = 32768;

// The width of `view` before it is cut to its `dimensions`.
int FullWidth(const View& view, const ModelDescription& model);

// The length limit that the model has for `task` alone, or 0.
int TaskLimit(std::optional<RetrievalTask> task, const ModelDescription& model);

absl::StatusOr<View> ResolveView(const ViewOptions& options, const ModelDescription& model);

// `input` with just the context that `view` looks at, or nothing if it has no more than that. Keys
// are made after this, so that it does not matter how much a client sends.
std::optional<Input> TrimContext(const Input& input, const View& view);

// The text whose hash is a view's id. `revision` is that of the model's architecture.
std::string CanonicalText(const View& view, const ModelDescription& model, int revision);

// The names and values of a canonical text, in order.
using ViewLines = std::vector<std::pair<std::string, std::string>>;
ViewLines ParseCanonicalText(std::string_view text);
// Empty if there is no such line.
std::string ValueOf(const ViewLines& lines, std::string_view name);

}  // namespace embank
