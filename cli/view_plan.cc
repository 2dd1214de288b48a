#include "cli/view_plan.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "base/status.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/flags.h"
#include "model/model_name.h"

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

absl::Status AddForEachModel(const std::string& name, ViewOptions options,
                             std::span<const std::string> models, std::vector<PlannedView>& plan) {
  if (!options.model.empty()) {
    const auto aliased = std::ranges::find(models, options.model, AliasOf);
    if (aliased != models.end()) options.model = *aliased;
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

}  // namespace

absl::StatusOr<std::vector<PlannedView>> PlanViews(const ViewFlags& flags,
                                                   std::span<const ViewSettings> configured) {
  std::vector<ViewSettings> views;
  for (const std::string& text : flags.views) {
    EMBANK_ASSIGN_OR_RETURN(views.emplace_back(), ParseViewFlag(text, configured));
  }
  if (views.empty()) views.assign(configured.begin(), configured.end());

  std::vector<PlannedView> plan;
  if (views.empty()) EMBANK_RETURN_IF_ERROR(AddForEachModel("", flags.common, flags.models, plan));
  for (const ViewSettings& view : views) {
    EMBANK_ASSIGN_OR_RETURN(ViewOptions options, Specialize(flags.common, view));
    EMBANK_RETURN_IF_ERROR(AddForEachModel(view.name, std::move(options), flags.models, plan));
  }
  for (std::set<std::string> labels; PlannedView& view : plan) {
    const std::string wanted = view.label;
    for (int number = 2; !labels.insert(view.label).second; ++number)
      view.label = absl::StrCat(wanted, "-", number);
  }
  return plan;
}

std::vector<std::string> ModelsOf(std::span<const PlannedView> views) {
  std::vector<std::string> models;
  for (const PlannedView& view : views) {
    if (std::ranges::count(models, view.options.model) == 0) models.push_back(view.options.model);
  }
  return models;
}

}  // namespace embank
