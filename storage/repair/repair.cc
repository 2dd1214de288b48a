#include "storage/repair/repair.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <set>
#include <system_error>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "base/status.h"
#include "storage/datasets/datasets.h"
#include "storage/folder/store_format.h"
#include "storage/repair/new_index.h"
#include "storage/repair/salvage.h"
#include "storage/repair/survey.h"
#include "storage/repair/swap.h"
#include "storage/rocks/database.h"

namespace embank {
namespace {

constexpr size_t kCacheBytes = 64 << 20;

std::string InDatabase(std::string_view name) { return absl::StrCat(kDatabaseFolder, "/", name); }

// Null if its files don't add up.
absl::StatusOr<std::unique_ptr<Database>> OpenAsItIs(const StoreFolder& folder) {
  absl::StatusOr<StoreFolder> reader = folder.InspectForReading();
  absl::StatusOr<std::unique_ptr<Database>> database =
      reader.ok() ? Database::Open(*std::move(reader), MakeRocksDbOptions(kCacheBytes))
                  : reader.status();
  if (absl::IsDataLoss(database.status())) return nullptr;
  if (database.ok() && !(*database)->unknown_families().empty()) return NeedsNewerVersion();
  return database;
}

// Whether the database gives every record of a view that the repair has found.
bool GivesAll(const Database& database, const Survey& survey, const RepairedView& view) {
  const FamilyPtr family = database.FindFamily(view.id.hash);
  if (family == nullptr || view.lost > 0) return false;
  const bool has_blobs = std::ranges::count(database.FilesOf(*family->handle), FileKind::kBlob,
                                            &DatabaseFile::kind) > 0;
  if (has_blobs && family->handle->GetID() != survey.family_ids.at(family->view)) return false;
  int64_t keys = 0;
  const absl::Status status = database.ForEachKey(*family, [&keys](const Key&) {
    ++keys;
    return absl::OkStatus();
  });
  return status.ok() && keys == view.kept;
}

std::vector<std::string> ListsOfFiles(const Survey& survey) {
  std::vector<std::string> names;
  if (IsFile(survey.folder / kCurrentFile)) names.push_back(InDatabase(kCurrentFile));
  for (const DatabaseFile& file : survey.files) {
    if (file.kind == FileKind::kManifest) names.push_back(InDatabase(file.name));
  }
  return names;
}

absl::StatusOr<RepairReport> Diagnose(const StoreFolder& folder, const Survey& survey,
                                      const Salvaged& salvaged, std::vector<RepairedView> views) {
  EMBANK_ASSIGN_OR_RETURN(const std::unique_ptr<Database> old, OpenAsItIs(folder));
  RepairReport report{.views = std::move(views)};
  for (const auto& [key, value] : survey.catalog) {
    if (key.starts_with(kNamePrefix)) report.names.push_back(key.substr(kNamePrefix.size()));
  }

  std::set<std::string> missing = salvaged.missing_files;
  if (old == nullptr) {
    report.replaced_files = ListsOfFiles(survey);
    if (!IsFile(survey.folder / kCurrentFile)) missing.emplace(kCurrentFile);
  } else {
    for (const DatabaseFile& file : old->MismatchedFiles()) {
      if (!IsFile(survey.folder / file.name)) missing.insert(file.name);
    }
  }
  const auto note = [&report](const std::string& name, std::vector<std::string>& list) {
    list.push_back(InDatabase(name));
    const std::optional<DatabaseFile> file = ParseFileName(name);
    report.may_have_lost_more |= file && file->kind != FileKind::kBlob;
  };
  for (const std::string& name : salvaged.damaged_files) note(name, report.damaged_files);
  for (const std::string& name : missing) note(name, report.missing_files);
  if (survey.is_catalog_copy_damaged) report.damaged_files.emplace_back(kCatalogCopyFile);
  if (!CheckFormat(folder.held()).ok()) {
    (IsFile(folder.held() / kFormatFile) ? report.damaged_files : report.missing_files)
        .emplace_back(kFormatFile);
  }
  report.was_whole =
      old != nullptr && report.damaged_files.empty() && report.missing_files.empty() &&
      salvaged.do_tables_match_blobs && old->Problem().empty() &&
      std::ranges::all_of(report.views,
                          [&](const RepairedView& view) { return GivesAll(*old, survey, view); });
  return report;
}

// It proves that the result opens. And with many tables, the first writer would wait for their
// merging.
absl::Status OpenAndCompact(StoreFolder folder, const Manifest& manifest) {
  EMBANK_RETURN_IF_ERROR(folder.Inspect());
  const RocksDbOptions options = MakeRocksDbOptions(kCacheBytes);
  EMBANK_ASSIGN_OR_RETURN(const std::unique_ptr database,
                          Database::Open(std::move(folder), options));
  const bool has_many_tables = std::ranges::any_of(manifest.families, [&](const auto& family) {
    return std::ssize(family.tables) >= options.view.level0_slowdown_writes_trigger;
  });
  return has_many_tables ? FromRocksDb(database->rocks().WaitForCompact({})) : absl::OkStatus();
}

absl::StatusOr<RepairReport> RepairDatabase(StoreFolder& folder, const fs::path& scratch,
                                            const RepairOptions& options) {
  EMBANK_ASSIGN_OR_RETURN(const Survey survey, SurveyStore(folder.held()));
  EMBANK_ASSIGN_OR_RETURN(std::unique_ptr index,
                          NewIndex::Create(scratch, survey, options.is_dry_run));
  EMBANK_ASSIGN_OR_RETURN(const Salvaged salvaged, SalvageRecords(survey, *index, options));
  EMBANK_ASSIGN_OR_RETURN(const NewIndex::Result built, index->Finish());
  index.reset();
  EMBANK_ASSIGN_OR_RETURN(RepairReport report, Diagnose(folder, survey, salvaged, built.views));
  if (report.was_whole || options.is_dry_run) return report;

  if (!folder.HoldsItsFiles()) return StoreIsGone(folder.path());
  std::vector<std::string> unusable = report.damaged_files;
  std::ranges::copy(report.replaced_files, std::back_inserter(unusable));
  EMBANK_ASSIGN_OR_RETURN(const fs::path set_aside,
                          SwapInIndex(folder.held(), survey, scratch, built.manifest, unusable));
  if (!set_aside.empty()) report.set_aside_in = folder.path() / set_aside;
  EMBANK_RETURN_IF_ERROR(OpenAndCompact(std::move(folder), built.manifest));
  return report;
}

// A data set has no second copy of anything, so one that is damaged can only be set aside.
absl::StatusOr<RepairReport> Repair(StoreFolder& folder, const fs::path& scratch,
                                    const RepairOptions& options) {
  DatasetFolder datasets(folder.held());
  EMBANK_ASSIGN_OR_RETURN(const std::vector<DatasetFile> files, VerifyFiles(datasets, nullptr));
  fs::path set_aside = NewSetAsideFolder(folder.held());
  std::vector<std::string> damaged;
  for (const DatasetFile& file : files) {
    if (file.dataset.ok()) continue;
    damaged.push_back(absl::StrCat(DatasetFolder::kName, "/", file.FileName()));
    if (!options.is_dry_run)
      EMBANK_RETURN_IF_ERROR(datasets.SetAside(file, folder.held() / set_aside));
  }
  const fs::path store = folder.path();
  EMBANK_ASSIGN_OR_RETURN(RepairReport report, RepairDatabase(folder, scratch, options));
  for (const DatasetFile& file : files) {
    if (!file.is_replaced)
      (file.dataset.ok() ? report.datasets : report.lost_datasets).push_back(file.name);
  }
  if (damaged.empty()) return report;
  report.was_whole = false;
  std::ranges::copy(damaged, std::back_inserter(report.damaged_files));
  if (!options.is_dry_run)
    report.set_aside_in =
        store / (report.set_aside_in.empty() ? set_aside : set_aside.parent_path());
  return report;
}

}  // namespace

absl::StatusOr<RepairReport> RepairStore(const fs::path& path, const RepairOptions& options) {
  EMBANK_ASSIGN_OR_RETURN(StoreFolder folder, StoreFolder::LockForRepair(path, options.is_dry_run));
  // Its own hold, since the scratch folder is removed after the database has closed.
  EMBANK_ASSIGN_OR_RETURN(const HeldFolder held, HeldFolder::Open(folder.held()));
  const fs::path beside_files = held / kDatabaseFolder / kRepairFolder;
  const auto run = [&]() -> absl::StatusOr<RepairReport> {
    if (options.is_dry_run) {
      EMBANK_ASSIGN_OR_RETURN(const TemporaryFolder scratch,
                              TemporaryFolder::Create("embank-repair"));
      return Repair(folder, scratch.path(), options);
    }
    std::error_code ignored;
    fs::remove_all(beside_files, ignored);
    const absl::Cleanup remove_scratch = [&] { fs::remove_all(beside_files, ignored); };
    EMBANK_RETURN_IF_ERROR(CreateDirectories(beside_files));
    return Repair(folder, beside_files, options);
  };
  absl::StatusOr<RepairReport> report = run();
  if (report.ok()) return report;
  return Within(absl::StrCat("cannot repair the store ", path.string()),
                WithRealPaths(report.status()));
}

}  // namespace embank
