#include "cli/job/view_plan.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "base/model.h"
#include "base/status.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/flags.h"

namespace embank {
namespace {

bool IsSafeInAName(char letter) {
  return absl::ascii_isalnum(letter) || absl::StrContains("-_.", letter) ||
         !absl::ascii_isascii(letter);
}

std::string AliasOf(const std::string& model) { return SplitAlias(model, ".").first; }

std::string ShortName(const std::string& model) {
  std::string name = AliasOf(model);
  if (name.empty()) name = AbsolutePath(SplitFingerprint(model).name).filename();
  std::ranges::replace_if(name, std::not_fn(IsSafeInAName), '_');
  return name;
}

// A name that the config file has starts from the options that it has there.
absl::StatusOr<ViewSettings> ParseViewFlag(const std::string& text,
                                           std::span<const ViewSettings> configured) {
  const std::string origin = absl::StrCat("--view ", Quote(text));
  ViewSettings view;
  for (std::string_view rest = text; !(rest = absl::StripLeadingAsciiWhitespace(rest)).empty();) {
    const std::string_view key = rest.substr(0, rest.find_first_of("= "));
    rest.remove_prefix(key.size());
    if (view.name.empty()) {
      if (rest.starts_with('=')) break;
      view.name = key;
      continue;
    }
    std::string_view value = "true";
    if (rest.starts_with('=')) {
      const bool is_quoted = rest.starts_with("=\"") || rest.starts_with("='");
      const size_t end = is_quoted ? rest.find(rest[1], 2) : rest.find(' ');
      if (is_quoted && end == std::string_view::npos)
        return Invalid(origin, ": a quote is not closed.");
      value = rest.substr(0, end).substr(is_quoted ? 2 : 1);
      rest.remove_prefix(value.size() + (is_quoted ? 3 : 1));
    }
    view.settings.push_back({.key = absl::StrReplaceAll(key, {{"_", "-"}}),
                             .values = {std::string(value)},
                             .origin = origin});
  }
  const auto known = std::ranges::find(configured, view.name, &ViewSettings::name);
  if (known != configured.end()) {
    view.settings.insert(view.settings.end(), known->settings.begin(), known->settings.end());
  } else if (view.name.empty() || view.settings.empty()) {
    return Invalid(origin,
                   ": give the name of a view in --config, or a name and options, as in \"words "
                   "level=word layers=-1,-2\".");
  }
  return view;
}

absl::StatusOr<ViewOptions> Specialize(ViewOptions options, const ViewSettings& view) {
  if (view.name.empty() || !std::ranges::all_of(view.name, IsSafeInAName) ||
      view.name == "lengths") {
    return Invalid("a view can't be named ", Quote(view.name),
                   ". It must fit into a file's name, beside x.lengths.npy.");
  }
  CLI::App flags;
  flags.add_option("--model", options.model)->type_name("MODEL");
  AddViewFlags(flags, options);
  for (const Setting& setting : view.settings) EMBANK_RETURN_IF_ERROR(Apply(setting, flags));
  return options;
}

// Its aliases hold even where --model takes the place of its list.
absl::StatusOr<std::vector<std::string>> ModelsOfFile(const ConfigFile& config) {
  std::vector<std::string> models;
  CLI::App flags;
  flags.add_option("--model", models)->type_name("MODEL");
  for (const Setting& setting : config.settings) {
    if (setting.key == "model") EMBANK_RETURN_IF_ERROR(Apply(setting, flags));
  }
  return models;
}

std::string ExpandAlias(const std::string& model, std::span<const std::string> models) {
  const auto aliased = std::ranges::find(models, model, AliasOf);
  return aliased == models.end() || model.empty() ? model : *aliased;
}

absl::Status AddForEachModel(const std::string& name, ViewOptions options,
                             std::span<const std::string> models, std::vector<PlannedView>& plan) {
  if (!options.model.empty()) {
    plan.push_back({name, std::move(options)});
    return absl::OkStatus();
  }
  if (models.empty()) return UsageError("--model is required");
  for (const std::string& model : models) {
    options.model = model;
    const bool has_both = !name.empty() && models.size() > 1;
    plan.push_back({has_both       ? ShortName(model) + "." + name
                    : name.empty() ? ShortName(model)
                                   : name,
                    options});
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<PlannedView>> Plan(ViewFlags flags,
                                              std::span<const ViewSettings> configured,
                                              std::span<const std::string> file_models) {
  for (std::string& model : flags.models) model = ExpandAlias(model, file_models);
  std::vector<ViewSettings> views;
  for (const std::string& text : flags.views) {
    EMBANK_ASSIGN_OR_RETURN(views.emplace_back(), ParseViewFlag(text, configured));
  }
  if (views.empty()) views.assign(configured.begin(), configured.end());

  std::vector<PlannedView> plan;
  if (views.empty()) EMBANK_RETURN_IF_ERROR(AddForEachModel("", flags.common, flags.models, plan));
  for (const ViewSettings& view : views) {
    EMBANK_ASSIGN_OR_RETURN(ViewOptions options, Specialize(flags.common, view));
    options.model = ExpandAlias(ExpandAlias(options.model, flags.models), file_models);
    EMBANK_RETURN_IF_ERROR(AddForEachModel(view.name, std::move(options), flags.models, plan));
  }
  for (std::set<std::string> labels; PlannedView& view : plan) {
    const std::string wanted = view.label;
    for (int number = 2; !labels.insert(view.label).second; ++number)
      view.label = absl::StrCat(wanted, "-", number);
  }
  return plan;
}

}  // namespace

absl::StatusOr<std::vector<PlannedView>> PlanViews(const ViewFlags& flags,
                                                   const ConfigFile& config) {
  EMBANK_ASSIGN_OR_RETURN(const std::vector<std::string> file_models, ModelsOfFile(config));
  EMBANK_ASSIGN_OR_RETURN(std::vector<PlannedView> plan, Plan(flags, config.views, file_models));
  if (flags.models == file_models) return plan;
  const std::vector<std::string> used = ModelsOf(plan);
  for (const std::string& model : flags.models) {
    if (std::ranges::count(used, ExpandAlias(model, file_models)) == 0) {
      return UsageError(
          "no view uses --model " + Quote(model) +
          ", because each names its own. Add one with --view \"NAME level=sentence\"");
    }
  }
  return plan;
}

absl::StatusOr<std::vector<std::string>> ModelsToServe(const std::vector<std::string>& models,
                                                       const ConfigFile& config) {
  EMBANK_ASSIGN_OR_RETURN(const std::vector<std::string> file_models, ModelsOfFile(config));
  std::vector<std::string> served = models;
  for (std::string& model : served) model = ExpandAlias(model, file_models);
  if (config.views.empty()) return served;
  EMBANK_ASSIGN_OR_RETURN(const std::vector<PlannedView> plan,
                          Plan({.models = models}, config.views, file_models));
  for (const std::string& model : ModelsOf(plan)) {
    if (std::ranges::count(served, model) == 0) served.push_back(model);
  }
  return served;
}

std::vector<std::string> ModelsOf(std::span<const PlannedView> views) {
  std::vector<std::string> models;
  for (const PlannedView& view : views) {
    if (std::ranges::count(models, view.options.model) == 0) models.push_back(view.options.model);
  }
  return models;
}

}  // namespace embank
