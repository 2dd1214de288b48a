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
  std::vector<std::string> datasets;
  bool superseded = false;
};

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

absl::StatusOr<std::string> FindDataset(const v1::ListResponse& store, const std::string& asked) {
  EMBANK_RETURN_IF_ERROR(CheckDatasetName(asked));
  std::set<std::string> found;
  for (const v1::StoredDataset& stored : store.datasets()) {
    if (!stored.in_base() && stored.dataset().name() == asked) found.insert(asked);
  }
  return TheOne(found, "data set", asked);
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
  for (const std::string& asked : std::set(options.datasets.begin(), options.datasets.end())) {
    EMBANK_ASSIGN_OR_RETURN(*request.add_datasets(), FindDataset(store, asked));
  }
  request.set_replaced_datasets(options.superseded);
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
  EMBANK_ASSIGN_OR_RETURN(const v1::RemoveResponse freed, admin.Remove(request));
  std::cout << "removed ";
  if (const int count = request.datasets_size(); count > 0)
    std::cout << FormatCount(count, "data set") << ", "
              << FormatCount(freed.entries(), "entry", "entries") << ", ";
  if (const int count = request.views_size(); count > 0 || request.datasets().empty())
    std::cout << FormatCount(count, "view") << ", ";
  std::cout << FormatBytes(bytes + freed.bytes()) << '\n';
  return absl::OkStatus();
}

}  // namespace

Command DefineRm(CLI::App& app) {
  const auto options = std::make_shared<RmOptions>();
  app.description("Remove views, models or data sets from a store, and free their space");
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
  app.add_option("--dataset", options->datasets,
                 "A data set, with those of its entries that no other data set uses")
      ->type_name("NAME");
  app.add_flag("--superseded", options->superseded,
               "The views that this version never reads, and the replaced versions of data sets");
  return [options](const ConfigFile& /*config*/) {
    if (options->views.empty() && options->models.empty() && options->datasets.empty() &&
        !options->superseded)
      return UsageError("--view, --model, --dataset or --superseded is required");
    return Administer(options->daemon, StoreUse::kChange,
                      [&](const AdminClient& admin) { return Remove(*options, admin); });
  };
}

}  // namespace embank
