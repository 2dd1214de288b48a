#include "base/view.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "base/text.h"

namespace embank {
namespace {

constexpr size_t kMaxPromptBytes = 16 << 10;
constexpr int kMaxContextWords = 16384;
constexpr int kFewestTokens = 3;  // Two special tokens and one of the input.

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
  if (options.pool == kCls && model.is_causal && model.pools != std::vector{kCls}) {
    return Invalid(
        "this model is causal, so pool \"cls\" would see only the first token. Use \"last\".");
  }
  if (options.pool == kPooler && !model.has_pooler) {
    return Invalid(
        "pool \"pooler\" needs pooler weights, and this model has none. Leave pool out, to get the "
        "model's own pooling.");
  }
  return std::vector{*options.pool};
}

std::string DefaultPrompt(std::optional<RetrievalTask> task, const ModelDescription& model) {
  if (!task) return model.prompt;
  const auto named = model.named_prompts.find(std::string(Name(*task)));
  return named == model.named_prompts.end() ? "" : named->second;
}

absl::StatusOr<std::string> ResolvePrompt(const ViewOptions& options, Level level,
                                          const ModelDescription& model) {
  if (options.prompt && options.prompt_name)
    return Invalid("give prompt or prompt_name, not both.");
  std::string prompt =
      options.prompt.value_or(level == Level::kSentence ? DefaultPrompt(options.task, model) : "");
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
  if (options.padding.value_or(Padding::kNone) != Padding::kNone) {
    if (options.overflow != kWindow) return options.overflow.value_or(kTruncate);
    return Invalid("padding does not go with overflow \"window\".");
  }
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
    if (const int limit = TaskLimit(options.task, model); limit > 0) return limit;
    return level == Level::kSentence ? model.max_sentence_tokens : model.max_tokens;
  }
  if (*options.max_tokens < kFewestTokens || *options.max_tokens > model.max_positions) {
    return Invalid("max_tokens is ", *options.max_tokens, ", but this model takes ", kFewestTokens,
                   " to ", model.max_positions, ".");
  }
  return *options.max_tokens;
}

// At most three quarters, so that no token is computed more than about four times.
int LargestStride(int max_tokens) {
  return std::max(std::min(max_tokens * 3 / 4, max_tokens - kFewestTokens), 0);
}

absl::Status ResolveLength(const ViewOptions& options, const ModelDescription& model, View& view) {
  EMBANK_ASSIGN_OR_RETURN(view.max_tokens, ResolveMaxTokens(options, view.format.level, model));
  EMBANK_ASSIGN_OR_RETURN(view.overflow, ResolveOverflow(options, view.format.level));
  if (view.overflow != Overflow::kWindow) {
    return options.stride ? Invalid("stride applies only with overflow \"window\".")
                          : absl::OkStatus();
  }
  view.stride = options.stride.value_or(view.DefaultStride());
  if (view.stride < 0 || view.stride > LargestStride(view.max_tokens)) {
    return Invalid("stride is ", view.stride, ", but windows of ", view.max_tokens,
                   " tokens can overlap by 0 to ", LargestStride(view.max_tokens), ".");
  }
  return absl::OkStatus();
}

absl::Status ResolveContext(const ViewOptions& options, View& view) {
  if (options.context < 0 || options.context > kMaxContextWords) {
    return Invalid("context is ", options.context, ". Give 0 to ", kMaxContextWords,
                   " words, or \"fill\".");
  }
  if (options.context > 0 && options.fill_context) {
    return Invalid("context is either \"fill\" or a number, not both.");
  }
  view.fill_context = options.fill_context;
  view.context = view.fill_context ? view.max_tokens : options.context;
  if (view.context > 0 && view.format.level == Level::kSentence) {
    return Invalid("context applies only at token and word level.");
  }
  return absl::OkStatus();
}

absl::Status CheckPadding(const View& view, const ModelDescription& model) {
  if (view.padding == Padding::kNone) return absl::OkStatus();
  if (view.format.level != Level::kToken) return Invalid("padding applies only at token level.");
  if (view.context > 0) return Invalid("padding does not go with context.");
  if (model.padding.empty()) {
    return Invalid(
        "padding needs a padding token, and this model's tokenizer has none. Name one as "
        "\"pad_token\" in tokenizer_config.json.");
  }
  return absl::OkStatus();
}

// Unset if it asks for what is done anyway.
std::optional<bool> ResolveFinalNorm(const ViewOptions& options, const View& view, int last) {
  const bool is_usual = std::ranges::all_of(
      view.layers, [&](int layer) { return options.final_norm == (layer == last); });
  return is_usual ? std::nullopt : options.final_norm;
}

absl::Status CheckForPython(const View& view) {
  const bool is_narrow =
      view.precision == Precision::kInt8 || view.precision == Precision::kBfloat16;
  const std::string what = is_narrow ? absl::StrCat("precision ", Quote(Name(view.precision)))
                           : view.padding != Padding::kNone ? "padding"
                           : view.final_norm                ? "final_norm"
                                                            : "";
  if (what.empty()) return absl::OkStatus();
  return Invalid(what, " needs a built-in architecture, and this model runs in Python.");
}

// Refuses what a model of whole words or sentences can't give.
absl::Status CheckWithoutTokens(const ViewOptions& options, Level level, Level unit) {
  const bool pools_words =
      unit == Level::kWord &&
      (level == Level::kWord || options.pool == Pool::kMean || options.pool == Pool::kMax);
  const std::vector<std::pair<bool, std::string>> refusals = {
      {level != unit && level != Level::kSentence, absl::StrCat(Name(level), " level")},
      {options.pool && !pools_words, "that pool"},
      {options.max_tokens.has_value(), "max_tokens"},
      {options.overflow.has_value(), "overflow"},
      {options.stride.has_value(), "stride"},
      {options.fill_context, "context \"fill\""},
      {options.tokens_only, "tokenizing"}};
  for (const auto& [is_asked, what] : refusals) {
    if (is_asked)
      return Invalid("it gives vectors of whole ", Name(unit), "s, so ", what, " does not apply.");
  }
  return absl::OkStatus();
}

// Drops all that has no bearing on an input's tokens.
View TokensOf(const View& view) {
  return {.format = {.level = Level::kToken},
          .prompt = view.prompt,
          .max_tokens = view.max_tokens,
          .overflow = view.overflow,
          .precision = view.precision,  // Only tells a new worker which weights to load.
          .stride = view.stride,
          .context = view.context,
          .fill_context = view.fill_context,
          .padding = view.padding};
}

// Sets the steps after pooling, and the width that they leave.
absl::Status ResolveOutput(const ViewOptions& options, const ModelDescription& model, View& view) {
  const bool sentence = view.format.level == Level::kSentence;
  // The model's Dense modules and its cut were trained on its own pooling of its last layer.
  const bool own = sentence && view.pools == model.pools &&
                   view.layers == std::vector{model.layers} && !view.final_norm;
  view.head = own && model.head_width > 0;

  const int full = FullWidth(view, model);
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

int FullWidth(const View& view, const ModelDescription& model) {
  if (view.head) return model.head_width;
  size_t parts = std::max<size_t>(view.pools.size(), 1);
  if (view.pools == std::vector{Pool::kFirstLast}) parts = 2;
  if (view.combine == Combine::kConcat) parts *= view.layers.size();
  return static_cast<int>(parts) * model.width;
}

int TaskLimit(std::optional<RetrievalTask> task, const ModelDescription& model) {
  if (!task) return 0;
  return task == RetrievalTask::kQuery ? model.max_query_tokens : model.max_document_tokens;
}

int View::DefaultStride() const {
  return overflow == Overflow::kWindow ? std::min(max_tokens / 2, LargestStride(max_tokens)) : 0;
}

std::optional<size_t> View::RowsOf(const Input& input) const {
  if (format.level == Level::kSentence) return 1;
  if (padding != Padding::kNone) return max_tokens;
  if (format.level == Level::kToken) return std::nullopt;
  const Words* words = OwnWords(input);
  return words == nullptr ? 0 : words->size() + (special_tokens ? 2 : 0);
}

absl::StatusOr<View> ResolveView(const ViewOptions& options, const ModelDescription& model) {
  const Level level = options.level.value_or(Level::kSentence);
  View view;
  view.format.level = level;
  view.format.dtype = options.dtype.value_or(DType::kFloat32);
  view.precision = options.precision.value_or(Precision::kAuto);

  if (options.task && level != Level::kSentence)
    return Invalid("a task applies only at sentence level.");
  if (model.takes_task) view.task = options.task;

  view.special_tokens = options.special_tokens && level == Level::kWord;
  EMBANK_RETURN_IF_ERROR(model.unit == Level::kToken
                             ? ResolveLength(options, model, view)
                             : CheckWithoutTokens(options, level, model.unit));
  EMBANK_RETURN_IF_ERROR(ResolveContext(options, view));
  EMBANK_ASSIGN_OR_RETURN(view.layers, ResolveLayers(options, model.layers));
  view.final_norm = ResolveFinalNorm(options, view, model.layers);
  view.padding = options.padding.value_or(Padding::kNone);
  EMBANK_RETURN_IF_ERROR(model.worker == kPythonWorker ? CheckForPython(view)
                                                       : CheckPadding(view, model));
  if (view.layers.size() > 1) view.combine = options.combine.value_or(Combine::kConcat);
  if (view.combine == Combine::kMean) std::ranges::sort(view.layers);

  EMBANK_ASSIGN_OR_RETURN(view.pools, ResolvePools(options, level, model));
  if (view.pools == std::vector{Pool::kPooler} && view.layers != std::vector{model.layers}) {
    return Invalid("pool \"pooler\" reads only the last layer. Leave layers out.");
  }
  EMBANK_ASSIGN_OR_RETURN(view.prompt, ResolvePrompt(options, level, model));
  EMBANK_RETURN_IF_ERROR(ResolveOutput(options, model, view));
  return options.tokens_only ? TokensOf(view) : view;
}

std::optional<Input> TrimContext(const Input& input, const View& view) {
  const auto* sentence = std::get_if<WordsInContext>(&input);
  if (sentence == nullptr) return std::nullopt;
  const auto left = std::min<ptrdiff_t>(view.context, std::ssize(sentence->left));
  const auto right = std::min<ptrdiff_t>(view.context, std::ssize(sentence->right));
  if (left + right == 0) return sentence->words;
  if (left == std::ssize(sentence->left) && right == std::ssize(sentence->right))
    return std::nullopt;
  return WordsInContext{.left = {sentence->left.end() - left, sentence->left.end()},
                        .words = sentence->words,
                        .right = {sentence->right.begin(), sentence->right.begin() + right}};
}

// An option that is added later must write no line at the value that keeps today's vectors.
std::string CanonicalText(const View& view, const ModelDescription& model, int revision) {
  std::string text = "embank-view 1\n";
  const auto line = [&text](std::string_view name, const auto& value) {
    absl::StrAppend(&text, name, "=", value, "\n");
  };
  const auto append_name = [](std::string* out, Pool pool) { out->append(Name(pool)); };

  line("model", model.fingerprint);
  line("worker", model.worker);
  line("architecture", model.architecture);
  line("revision", revision);
  line("level", Name(view.format.level));
  line("layers", absl::StrJoin(view.layers, ","));
  if (view.layers.size() > 1) line("combine", Name(view.combine));
  if (!view.pools.empty()) line("pool", absl::StrJoin(view.pools, ",", append_name));
  if (view.head) line("head", "yes");
  line("normalize", Name(view.normalize));
  if (!view.prompt.empty()) line("prompt", absl::StrCat(view.prompt.size(), ":", view.prompt));
  line("width", view.format.width);
  line("max_tokens", view.max_tokens);
  line("overflow", Name(view.overflow));
  line("dtype", Name(view.format.dtype));
  line("precision", Name(view.layers.empty() ? Precision::kAuto : view.precision));
  if (view.stride != view.DefaultStride()) line("stride", view.stride);
  if (view.context > 0) line("context", view.fill_context ? "fill" : absl::StrCat(view.context));
  if (view.special_tokens) line("special_tokens", "yes");
  if (view.task) line("task", Name(*view.task));
  if (view.padding != Padding::kNone) {
    line("padding", Name(view.padding));
    // An older file can name it that is no part of the fingerprint.
    line("padding_id", model.padding.empty() ? -1 : model.padding.front());
  }
  if (view.final_norm) line("final_norm", *view.final_norm ? "yes" : "no");
  return text;
}

ViewLines ParseCanonicalText(std::string_view text) {
  const auto take = [&text](size_t count) {
    std::string taken(text.substr(0, count));
    text.remove_prefix(std::min(taken.size() + 1, text.size()));
    return taken;
  };
  ViewLines lines;
  for (take(text.find('\n')); !text.empty();) {
    std::string name = take(text.find('='));
    size_t length = 0;
    if (name != "prompt" || !absl::SimpleAtoi(take(text.find(':')), &length))
      length = text.find('\n');
    lines.emplace_back(std::move(name), take(length));
  }
  return lines;
}

std::string ValueOf(const ViewLines& lines, std::string_view name) {
  const auto found = std::ranges::find(lines, name, &ViewLines::value_type::first);
  return found == lines.end() ? "" : found->second;
}

}  // namespace embank
