#include "base/view.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <span>

#include "absl/strings/str_join.h"
#include "base/status.h"
#include "base/text.h"

namespace embank {
namespace {

constexpr size_t kMaxPromptBytes = 16 << 10;

absl::StatusOr<std::vector<int>> ResolveLayers(const ViewOptions& options, int last) {
  if (options.all_layers) {
    if (!options.layers.empty()) return Invalid("layers is either \"all\" or a list, not both.");
    std::vector<int> layers(last + 1);
    std::iota(layers.begin(), layers.end(), 0);
    return layers;
  }
  if (options.layers.empty()) return std::vector{last};
  std::vector<int> layers;
  for (const int given : options.layers) {
    if (given < -last - 1 || given > last) {
      return Invalid("layer ", given,
                     " does not exist: this model has layers 0 (the embeddings) to ", last, ", or ",
                     -last - 1, " to -1 counted from the end.");
    }
    const int layer = given < 0 ? given + last + 1 : given;
    if (std::ranges::count(layers, layer) > 0)
      return Invalid("layers names layer ", layer, " twice.");
    layers.push_back(layer);
  }
  return layers;
}

template <typename Enum>
absl::Status CheckChoice(std::string_view option, Enum value, Level level,
                         const std::vector<Enum>& allowed) {
  if (std::ranges::count(allowed, value) > 0) return absl::OkStatus();
  const auto name = [](std::string* out, Enum choice) { out->append(Name(choice)); };
  return Invalid(option, " \"", Name(value), "\" does not apply at ", Name(level),
                 " level. Choose from: ", absl::StrJoin(allowed, ", ", name), ".");
}

absl::StatusOr<std::vector<Pool>> ResolvePools(const ViewOptions& options, Level level,
                                               const ModelDescription& model) {
  using enum Pool;
  if (level == Level::kToken) return std::vector<Pool>{};
  if (!options.pool) return level == Level::kSentence ? model.pools : std::vector{kFirst};
  const std::vector<Pool> allowed =
      level == Level::kSentence
          ? std::vector{kMean, kCls, kMax, kLast, kPooler, kMeanSqrtLength, kWeightedMean}
          : std::vector{kFirst, kLast, kFirstLast, kMean, kMax};
  EMBANK_RETURN_IF_ERROR(CheckChoice("pool", *options.pool, level, allowed));
  if (options.pool == kPooler && !model.has_pooler) {
    return Invalid("pool \"pooler\" needs pooler weights, and this model has none. Try \"cls\".");
  }
  return std::vector{*options.pool};
}

absl::StatusOr<std::string> ResolvePrompt(const ViewOptions& options, Level level,
                                          const ModelDescription& model) {
  if (options.prompt && options.prompt_name)
    return Invalid("give prompt or prompt_name, not both.");
  std::string prompt = options.prompt.value_or(level == Level::kSentence ? model.prompt : "");
  if (options.prompt_name) {
    const auto named = model.named_prompts.find(*options.prompt_name);
    if (named == model.named_prompts.end()) {
      const auto names = std::views::keys(model.named_prompts);
      return Invalid("this model has no prompt named ", Quote(*options.prompt_name), " (it has: ",
                     names.empty() ? "none" : absl::StrJoin(names.begin(), names.end(), ", "),
                     "). Give the text itself as prompt.");
    }
    prompt = named->second;
  }
  if (level != Level::kSentence && !prompt.empty()) {
    return Invalid("a prompt applies only at sentence level.");
  }
  if (prompt.size() > kMaxPromptBytes) {
    return Invalid("the prompt is longer than the limit of ", kMaxPromptBytes, " bytes.");
  }
  return prompt;
}

absl::StatusOr<Overflow> ResolveOverflow(const ViewOptions& options, Level level) {
  using enum Overflow;
  const std::vector<Overflow> allowed = level == Level::kSentence ? std::vector{kTruncate, kError}
                                        : level == Level::kToken
                                            ? std::vector{kWindow, kTruncate, kError}
                                            : std::vector{kWindow, kError};
  const Overflow overflow = options.overflow.value_or(allowed.front());
  EMBANK_RETURN_IF_ERROR(CheckChoice("overflow", overflow, level, allowed));
  return overflow;
}

absl::StatusOr<int> ResolveMaxTokens(const ViewOptions& options, Level level,
                                     const ModelDescription& model) {
  if (!options.max_tokens) {
    return level == Level::kSentence ? model.max_sentence_tokens : model.max_tokens;
  }
  constexpr int kFewest = 3;  // Two special tokens and one of the input.
  if (*options.max_tokens < kFewest || *options.max_tokens > model.max_positions) {
    return Invalid("max_tokens is ", *options.max_tokens, ", but this model takes ", kFewest,
                   " to ", model.max_positions, ".");
  }
  return *options.max_tokens;
}

// Sets the steps after pooling, and the width that they leave.
absl::Status ResolveOutput(const ViewOptions& options, const ModelDescription& model, View& view) {
  const bool sentence = view.format.level == Level::kSentence;
  // The model's Dense modules and its cut were trained on its own pooling of its last layer.
  const bool own =
      sentence && view.pools == model.pools && view.layers == std::vector{model.layers};
  view.head = own && model.head_width > 0;

  size_t parts = std::max<size_t>(view.pools.size(), 1);
  if (view.pools == std::vector{Pool::kFirstLast}) parts = 2;
  if (view.combine == Combine::kConcat) parts *= view.layers.size();
  const int full = view.head ? model.head_width : static_cast<int>(parts) * model.width;

  const int width = options.dimensions.value_or(
      own && model.dimensions > 0 ? std::min(model.dimensions, full) : full);
  if (width < 1 || width > full) {
    return Invalid("dimensions is ", width, ", but this view has 1 to ", full, ".");
  }
  view.format.width = width;

  if (options.normalize) {
    view.normalize = *options.normalize ? Normalize::kYes : Normalize::kNo;
  } else if (sentence && model.normalize) {
    view.normalize = width < full ? Normalize::kBeforeCut : Normalize::kYes;
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<View> ResolveView(const ViewOptions& options, const ModelDescription& model) {
  const Level level = options.level.value_or(Level::kSentence);
  View view;
  view.format.level = level;
  view.format.dtype = options.dtype.value_or(DType::kFloat32);
  view.precision = options.precision.value_or(Precision::kAuto);

  EMBANK_ASSIGN_OR_RETURN(view.layers, ResolveLayers(options, model.layers));
  if (view.layers.size() > 1) view.combine = options.combine.value_or(Combine::kConcat);
  if (view.combine == Combine::kMean) std::ranges::sort(view.layers);

  EMBANK_ASSIGN_OR_RETURN(view.pools, ResolvePools(options, level, model));
  if (view.pools == std::vector{Pool::kPooler} && view.layers != std::vector{model.layers}) {
    return Invalid("pool \"pooler\" reads only the last layer. Leave layers out.");
  }
  EMBANK_ASSIGN_OR_RETURN(view.prompt, ResolvePrompt(options, level, model));
  EMBANK_ASSIGN_OR_RETURN(view.max_tokens, ResolveMaxTokens(options, level, model));
  EMBANK_ASSIGN_OR_RETURN(view.overflow, ResolveOverflow(options, level));
  EMBANK_RETURN_IF_ERROR(ResolveOutput(options, model, view));
  return view;
}

}  // namespace embank
