#include "storage/repair/repair.h"

#include <iostream>
#include <memory>
#include <nlohmann/json.hpp>
#include <set>

#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "base/model.h"
#include "base/status.h"
#include "base/system/log.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/flags.h"

namespace embank {
namespace {

using Json = nlohmann::ordered_json;

struct RepairFlags {
  fs::path store;
  bool is_dry_run = false;
  bool as_json = false;
};

int64_t Sum(const RepairReport& report, int64_t RepairedView::* count) {
  int64_t sum = 0;
  for (const RepairedView& view : report.views) sum += view.*count;
  return sum;
}

// A model that has lost its name to another is stored under a longer form of that name.
std::set<std::string> PlainNames(const RepairReport& report) {
  std::set<std::string> names;
  for (const std::string& name : report.names) names.insert(NameIn(name));
  return names;
}

std::string ToJson(const RepairReport& report) {
  Json views = Json::array();
  for (const RepairedView& view : report.views)
    views.push_back({{"id", view.id.Hex()}, {"kept", view.kept}, {"lost", view.lost}});
  const Json json = {
      {"was_whole", report.was_whole},
      {"kept", Sum(report, &RepairedView::kept)},
      {"lost", Sum(report, &RepairedView::lost)},
      {"may_have_lost_more", report.may_have_lost_more},
      {"views", views},
      {"names", PlainNames(report)},
      {"datasets", report.datasets},
      {"lost_datasets", report.lost_datasets},
      {"damaged_files", report.damaged_files},
      {"missing_files", report.missing_files},
      {"replaced_files", report.replaced_files},
      {"set_aside_in", report.set_aside_in.empty() ? Json() : Json(report.set_aside_in.string())}};
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::string Describe(const RepairReport& report, bool is_dry_run) {
  std::string text;
  for (const std::string& name : report.missing_files)
    absl::StrAppend(&text, "missing  ", name, "\n");
  for (const std::string& name : report.damaged_files)
    absl::StrAppend(&text, "damaged  ", name, "\n");
  for (const std::string& name : report.replaced_files)
    absl::StrAppend(&text, "replaced ", name, "\n");
  for (const std::string& name : PlainNames(report))
    absl::StrAppend(&text, "model    ", Quote(name), "\n");
  for (const std::string& name : report.datasets) absl::StrAppend(&text, "data set ", name, "\n");
  for (const std::string& name : report.lost_datasets)
    absl::StrAppend(&text, "data set ", name,
                    " is lost, so define it again; its vectors are kept\n");
  for (const RepairedView& view : report.views) {
    absl::StrAppendFormat(
        &text, "view     %.12s: %d entries kept, %d lost%s\n", view.id.Hex(), view.kept, view.lost,
        view.id.canonical_text.empty() ? "; its description is lost, so name its model with --model"
                                       : "");
  }
  absl::StrAppendFormat(&text, "%d entries kept, %d lost\n", Sum(report, &RepairedView::kept),
                        Sum(report, &RepairedView::lost));
  if (report.may_have_lost_more)
    text +=
        "Entries that only a damaged or missing table or log listed can't be counted as lost.\n";
  if (report.was_whole) return text + "The store is whole, and was left as it is.\n";
  if (is_dry_run) return text + "Nothing was changed. To repair the store, leave out --dry-run.\n";
  if (report.set_aside_in.empty()) return text + "The store is repaired.\n";
  return absl::StrCat(text, "The store is repaired. What was damaged or replaced is in ",
                      Printable(report.set_aside_in.string()),
                      ", which the store does not need.\n");
}

absl::Status Repair(const RepairFlags& flags) {
  if (flags.store.empty()) return UsageError("--store is required");
  static constexpr absl::Duration kProgressInterval = absl::Seconds(10);
  const RepairOptions options{
      .is_dry_run = flags.is_dry_run,
      .on_progress = [told = absl::Now()](uint64_t done, uint64_t total) mutable {
        if (absl::Now() - told < kProgressInterval) return;
        told = absl::Now();
        LogInfo("read ", FormatBytes(done), " of ", FormatBytes(total));
      }};
  // A daemon that a script has launched stays for a few seconds after it.
  const absl::Time give_up = absl::Now() + absl::Seconds(5);
  absl::StatusOr<RepairReport> report = RepairStore(flags.store, options);
  while (absl::IsAborted(report.status()) && absl::Now() < give_up) {
    absl::SleepFor(absl::Milliseconds(50));
    report = RepairStore(flags.store, options);
  }
  if (absl::IsAborted(report.status())) {
    return absl::FailedPreconditionError(absl::StrCat(
        report.status().message(),
        " Stop that process first, or have it mend the store with `embank verify --drop`."));
  }
  EMBANK_RETURN_IF_ERROR(report.status());
  std::cout << (flags.as_json ? ToJson(*report) : Describe(*report, flags.is_dry_run))
            << std::flush;
  return absl::OkStatus();
}

}  // namespace

Command DefineRepair(CLI::App& app) {
  const auto flags = std::make_shared<RepairFlags>();
  app.description("Recover every undamaged entry of a damaged store, and set damaged files aside");
  app.footer("Example: embank repair --store bank");
  AddStoreFlag(app, flags->store)->description("The store, which no process may have open");
  app.add_flag("--dry-run", flags->is_dry_run,
               "Tell what would be kept and lost, and change nothing")
      ->configurable(false);
  app.add_flag("--json", flags->as_json, "Print JSON");
  return [flags](const ConfigFile& /*config*/) { return Repair(*flags); };
}

}  // namespace embank
