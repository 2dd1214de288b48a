// The calls of Store that work on whole views.

#include <fcntl.h>
#include <rocksdb/utilities/checkpoint.h>
#include <unistd.h>

#include <algorithm>
#include <system_error>

#include "base/status.h"
#include "storage/folder/store_format.h"
#include "storage/mending.h"
#include "storage/store_state.h"

namespace embank {
namespace {

absl::Status BackUpDatasets(Store::State& state, const fs::path& backup) {
  const absl::MutexLock lock(state.datasets_mutex);
  EMBANK_RETURN_IF_ERROR(state.own_datasets.CheckListed());
  const fs::path folder = backup / DatasetFolder::kName;
  for (const DatasetFile& file : state.own_datasets.Files()) {
    if (file.is_replaced) continue;
    EMBANK_RETURN_IF_ERROR(CreateDirectories(folder));
    const fs::path from = state.own_datasets.path() / file.FileName();
    const fs::path to = folder / file.FileName();
    if (link(from.c_str(), to.c_str()) == 0) continue;
    std::error_code error;
    if (!fs::copy_file(from, to, error))
      return absl::ErrnoToStatus(error.value(), "cannot copy " + from.string());
    EMBANK_ASSIGN_OR_RETURN(const Fd copy, OpenFile(to, O_RDONLY));
    if (fdatasync(copy.get()) != 0) return ErrnoError("cannot copy " + from.string());
  }
  return IsDirectory(folder) ? SyncFolder(folder) : absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<StoredView>> Store::Views(bool count_entries,
                                                     const ShouldStop& stop) const {
  // A full disk must not keep its user from seeing what to remove.
  state_->own->Flush().IgnoreError();
  std::vector<StoredView> views;
  for (const Database* database : {state_->own.get(), state_->base.get()}) {
    if (database == nullptr) continue;
    for (const FamilyPtr& family : database->Families()) {
      StoredView& view =
          views.emplace_back(StoredView{.id = database->IdOf(family->view),
                                        .bytes = database->BytesOf(*family),
                                        .is_in_base = database != state_->own.get()});
      if (!count_entries) continue;
      const absl::Status counted = ForEachKey(*database, *family, stop, [&](const Key&) {
        ++view.entries;
        return absl::OkStatus();
      });
      if (!absl::IsDataLoss(counted)) EMBANK_RETURN_IF_ERROR(counted);
    }
  }
  std::ranges::stable_sort(views, {},
                           [](const StoredView& view) { return view.id.canonical_text; });
  return views;
}

absl::Status Store::RemoveView(const Key& view) {
  {
    const absl::MutexLock lock(state_->families_mutex);
    EMBANK_RETURN_IF_ERROR(state_->own->DropFamily(view));
  }
  state_->limit.Reset();
  // That frees the view's share of the log, unless the other views' share has no room yet.
  state_->own->Flush().IgnoreError();
  return absl::OkStatus();
}

absl::StatusOr<std::vector<VerifiedView>> Store::Verify(bool drop, const ShouldStop& stop) {
  std::vector<VerifiedView> views;
  for (Database* database : {state_->own.get(), state_->base.get()}) {
    if (database == nullptr || (drop && database->folder().is_read_only())) continue;
    for (const FamilyPtr& family : database->Families()) {
      VerifiedView& view = views.emplace_back(VerifiedView{.id = database->IdOf(family->view)});
      EMBANK_RETURN_IF_ERROR(CountDamage(*database, *family, stop, view));
      if (!drop || (view.damaged == 0 && !view.has_damaged_tables)) continue;
      const absl::MutexLock lock(state_->families_mutex);
      if (database->FindFamily(family->view) != family) continue;
      const absl::Status mended = MendFamily(*database, *family, stop, view);
      family->index->Clear();
      state_->claims.NoteAllWritten();
      EMBANK_RETURN_IF_ERROR(mended);
    }
  }
  if (drop) state_->own->MarkMended();
  return views;
}

absl::Status Store::Backup(const fs::path& path, const ShouldStop& stop) const {
  const Database& own = *state_->own;
  if (const std::vector<DatabaseFile> files = own.MismatchedFiles(); !files.empty())
    return NeedsRepair(own.folder().path(),
                       "db/" + files.front().name + " is missing or cut short");
  // So that it has neither half an import, nor a data set whose entries are being removed.
  EMBANK_ASSIGN_OR_RETURN(const auto turn, state_->AwaitTurnToImport(stop));
  return StoreFolder::Create(path, [&](const fs::path& folder) {
    // First, since a data set's entries are stored before it is defined.
    EMBANK_RETURN_IF_ERROR(WithRealPaths(BackUpDatasets(*state_, folder)));
    const fs::path database = folder / kDatabaseFolder;
    rocksdb::Checkpoint* made = nullptr;
    EMBANK_RETURN_IF_ERROR(FromRocksDb(rocksdb::Checkpoint::Create(&own.rocks(), &made)));
    EMBANK_RETURN_IF_ERROR(
        FromRocksDb(std::unique_ptr<rocksdb::Checkpoint>(made)->CreateCheckpoint(database)));
    EMBANK_ASSIGN_OR_RETURN(const ManifestPosition manifest, FindManifest(database));
    EMBANK_RETURN_IF_ERROR(StateFile::Replace(database, {.manifest = manifest}));
    return WriteCatalogCopy(folder, own.catalog().List(""));
  });
}

}  // namespace embank
