#include <algorithm>
#include <iostream>
#include <memory>
#include <system_error>

#include "absl/strings/str_format.h"
#include "base/status.h"
#include "base/system/log.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/flags.h"
#include "cli/job/parquet_export.h"

namespace embank {
namespace {

struct ExportOptions {
  std::string dataset;
  DaemonOptions source;
  fs::path to;
  fs::path out;
  std::vector<std::string> views;
};

std::vector<CoveringView> CoveringViews(const v1::ListResponse& store) {
  std::map<std::string, int64_t> rows;
  for (const v1::DatasetCoverage& coverage : store.datasets(0).views())
    rows[coverage.view()] = coverage.rows();
  std::vector<CoveringView> views;
  for (const v1::StoredModel& model : store.models()) {
    for (const v1::StoredView& view : model.views()) {
      if (auto covered = rows.extract(view.id()))
        views.push_back({&model, &view, covered.mapped()});
    }
  }
  return views;
}

absl::StatusOr<std::vector<CoveringView>> ChooseViews(const v1::ListResponse& store,
                                                      const ExportOptions& options) {
  std::vector<CoveringView> views = CoveringViews(store);
  for (const std::string& asked : options.views) {
    const auto count = std::ranges::count_if(
        views, [&](const CoveringView& each) { return StartsId(asked, each.view->id()); });
    if (count == 1) continue;
    return Invalid("the data set has entries under ", count == 0 ? "no" : "more than one", " view ",
                   Quote(asked), ". `embank ls` lists them.");
  }
  std::erase_if(views, [&](const CoveringView& each) {
    const auto is_asked = [&](const std::string& asked) {
      return StartsId(asked, each.view->id());
    };
    if (!options.views.empty()) return std::ranges::none_of(options.views, is_asked);
    const bool has_only_tokens =
        ValueOf(ParseCanonicalText(each.view->canonical_text()), "width") == "0";
    return each.view->superseded() || (has_only_tokens && !options.out.empty());
  });
  return views;
}

std::string Summarize(const v1::Dataset& dataset, std::span<const CoveringView> views) {
  std::string text = DescribeDataset(dataset) + "\n";
  for (const CoveringView& each : views) {
    absl::StrAppendFormat(&text, "view %.12s: %d of %d stored\n", each.view->id(), each.rows,
                          dataset.rows());
  }
  return views.empty() ? text + "no view has any of its vectors\n" : text;
}

absl::Status CheckDestination(const ExportOptions& options) {
  if (options.to.empty() == options.out.empty()) return UsageError("give either --to or --out");
  if (!options.out.empty() && options.out.extension() != ".parquet")
    return Invalid("--out must end in .parquet, and ", options.out.string(), " does not.");
  if (std::error_code error; fs::equivalent(options.source.store, options.to, error))
    return Invalid("the data set is in ", options.to.string(), " already.");
  return CheckDatasetName(options.dataset);
}

absl::Status Export(const ExportOptions& options) {
  EMBANK_RETURN_IF_ERROR(CheckDestination(options));
  v1::MergeRequest merge;
  std::string summary;
  const auto read = [&](const AdminClient& admin) -> absl::Status {
    EMBANK_ASSIGN_OR_RETURN(const v1::ListResponse store,
                            admin.List(/*count_entries=*/false, options.dataset));
    if (store.datasets().empty()) return absl::UnavailableError("it was removed meanwhile.");
    const v1::StoredDataset& stored = store.datasets(0);
    EMBANK_ASSIGN_OR_RETURN(const std::vector<CoveringView> views, ChooseViews(store, options));
    summary = Summarize(stored.dataset(), views);
    if (!options.out.empty()) return ExportToParquet(admin, stored, views, options.out);
    merge.set_dataset(absl::StrCat(stored.dataset().name(), "@", stored.dataset().id()));
    merge.clear_views();
    bool needs_base = stored.in_base();
    for (const CoveringView& each : views) {
      merge.add_views(each.view->id());
      needs_base |= std::ranges::any_of(each.model->views(), [&](const v1::StoredView& view) {
        return view.id() == each.view->id() && view.in_base();
      });
    }
    if (!needs_base) return absl::OkStatus();
    return Invalid(
        "some of the data set is in the daemon's --base, which --to does not read. "
        "Export it from the base, or merge the base into this store first.");
  };
  EMBANK_RETURN_IF_ERROR(Administer(options.source, StoreUse::kRead, read));
  if (!options.to.empty()) {
    EMBANK_RETURN_IF_ERROR(
        Administer({.store = options.to}, StoreUse::kCreate, [&](const AdminClient& admin) {
          EMBANK_ASSIGN_OR_RETURN(const v1::MergeResponse counts,
                                  MergeStore(admin, options.source.store, merge));
          if (counts.damaged() > 0) LogWarning(counts.damaged(), " damaged entries were left out");
          return absl::OkStatus();
        }));
  }
  std::cout << summary << "wrote "
            << Printable((options.to.empty() ? options.out : options.to).string()) << '\n';
  return absl::OkStatus();
}

}  // namespace

Command DefineExport(CLI::App& app) {
  const auto options = std::make_shared<ExportOptions>();
  app.description("Copy a data set and its vectors to another store, or to Parquet");
  app.footer("Example: embank export reviews/train --store bank --to /shared/reviews");
  app.add_option("dataset", options->dataset, "Its name, as `embank ls` shows it")
      ->required()
      ->type_name("NAME");
  AddStoreFlag(app, options->source.store);
  app.option_defaults()->configurable(false);
  app.add_option("--to", options->to, "The store to copy it to, made if it is missing")
      ->type_name("DIR");
  app.add_option("--out", options->out, "Instead of --to: a .parquet file to write")
      ->type_name("FILE");
  app.add_option(
         "--view", options->views,
         "A view's id, or at least 4 of its first digits (default: all that have its vectors)")
      ->allow_extra_args(false)
      ->type_name("ID");
  return [options](const ConfigFile& /*config*/) { return Export(*options); };
}

}  // namespace embank
