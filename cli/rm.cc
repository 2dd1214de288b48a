#include <algorithm>
#include <iostream>
#include <memory>
#include <set>

#include "base/model.h"
#include "base/status.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/flags.h"

namespace embank {
namespace {

struct RmOptions {
  DaemonOptions daemon;
  std::vector<std::string> views;
  std::vector<std::string> models;
  bool superseded = false;
};

bool StartsId(const std::string& start, const std::string& id) {
  return start.size() >= 4 && id.starts_with(start);
}

absl::StatusOr<std::string> TheOne(const std::set<std::string>& found, std::string_view kind,
                                   const std::string& asked) {
  if (found.size() == 1) return *found.begin();
  return Invalid("the store has ", found.empty() ? "no " : "more than one ", kind, " ",
                 Quote(asked), ". `embank ls` lists them. Nothing was removed.");
}

absl::StatusOr<std::string> FindView(const v1::ListResponse& store, const std::string& asked) {
  std::set<std::string> found;
  for (const v1::StoredModel& model : store.models()) {
    for (const v1::StoredView& view : model.views()) {
      if (!view.in_base() && StartsId(asked, view.id())) found.insert(view.id());
    }
  }
  return TheOne(found, "view", asked);
}

absl::StatusOr<std::string> FindModel(const v1::ListResponse& store, const std::string& asked) {
  const auto [name, pinned] = SplitFingerprint(asked);
  std::set<std::string> found;
  for (const v1::StoredModel& model : store.models()) {
    const bool is_named = std::ranges::count(model.names(), name) +
                              std::ranges::count(model.names(), AbsolutePath(name).string()) >
                          0;
    if (pinned.empty() ? is_named || StartsId(name, model.fingerprint())
                       : pinned == model.fingerprint())
      found.insert(model.fingerprint());
  }
  return TheOne(found, "model", asked);
}

absl::Status Remove(const RmOptions& options, const AdminClient& admin) {
  EMBANK_ASSIGN_OR_RETURN(const v1::ListResponse store, admin.List(/*count_entries=*/false));
  std::set<std::string> asked_views;
  for (const std::string& asked : options.views) {
    EMBANK_ASSIGN_OR_RETURN(const std::string id, FindView(store, asked));
    asked_views.insert(id);
  }
  v1::RemoveRequest request;
  for (const std::string& asked : options.models) {
    EMBANK_ASSIGN_OR_RETURN(*request.add_models(), FindModel(store, asked));
  }
  uint64_t bytes = 0;
  for (const v1::StoredModel& model : store.models()) {
    const bool goes_whole = std::ranges::count(request.models(), model.fingerprint()) > 0;
    for (const v1::StoredView& view : model.views()) {
      const bool goes = goes_whole || asked_views.contains(view.id()) ||
                        (options.superseded && view.superseded());
      if (!goes || view.in_base()) continue;
      request.add_views(view.id());
      bytes += view.bytes();
    }
  }
  EMBANK_RETURN_IF_ERROR(admin.Remove(request));
  std::cout << "removed " << request.views_size()
            << (request.views_size() == 1 ? " view, " : " views, ") << FormatBytes(bytes) << '\n';
  return absl::OkStatus();
}

}  // namespace

Command DefineRm(CLI::App& app) {
  const auto options = std::make_shared<RmOptions>();
  app.description("Remove views or models from a store, and free their space");
  app.footer("Example: embank rm --store bank --view 3f2a9c");
  AddStoreFlag(app, options->daemon.store);
  // A config file's models and views are those to keep.
  app.option_defaults()->configurable(false);
  app.add_option("--view", options->views,
                 "A view's id as `embank ls` shows it, or at least 4 of its first digits")
      ->type_name("ID");
  app.add_option("--model", options->models,
                 "All views of a model: its name, or the start of its fingerprint")
      ->type_name("MODEL");
  app.add_flag("--superseded", options->superseded, "The views that this version never reads");
  return [options](const ConfigFile& /*config*/) {
    if (options->views.empty() && options->models.empty() && !options->superseded)
      return UsageError("--view, --model or --superseded is required");
    return Administer(options->daemon, StoreUse::kChange,
                      [&](const AdminClient& admin) { return Remove(*options, admin); });
  };
}

}  // namespace embank
