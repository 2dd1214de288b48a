#include "storage/repair/swap.h"

#include <algorithm>
#include <set>
#include <system_error>

#include "base/status.h"
#include "storage/folder/held_folder.h"
#include "storage/folder/store_format.h"

namespace embank {
namespace {

absl::Status Failure(const std::error_code& error, std::string_view verb, const fs::path& path) {
  return absl::ErrnoToStatus(error.value(), absl::StrCat("cannot ", verb, " ", path.string()));
}

absl::Status Remove(const fs::path& path) {
  std::error_code error;
  fs::remove(path, error);
  return Failure(error, "remove", path);
}

absl::Status Move(const fs::path& file, const fs::path& folder) {
  std::error_code error;
  fs::rename(file, folder / file.filename(), error);
  // The database's folder may be a link to another disk.
  if (error == std::errc::cross_device_link && fs::copy_file(file, folder / file.filename(), error))
    return Remove(file);
  return Failure(error, "move", file);
}

std::set<std::string> NamesIn(const Manifest& manifest) {
  std::set<std::string> names;
  for (const ListedFamily& family : manifest.families) {
    for (const ListedBlobFile& blob : family.blob_files)
      names.insert(FileName(FileKind::kBlob, blob.number));
    for (const rocksdb::SstFileMetaData& table : family.tables)
      names.insert(FileName(FileKind::kTable, table.file_number));
  }
  return names;
}

}  // namespace

absl::StatusOr<fs::path> SwapInIndex(const fs::path& store, const Survey& survey,
                                     const fs::path& scratch, const Manifest& manifest,
                                     const std::vector<std::string>& damaged) {
  const fs::path& database = survey.folder;
  fs::path set_aside = damaged.empty() ? "" : NewSetAsideFolder(store);
  EMBANK_RETURN_IF_ERROR(CreateDirectories(store / set_aside));
  const fs::path current = fs::path(kDatabaseFolder) / kCurrentFile;
  const bool is_current_damaged = std::ranges::count(damaged, current.string()) > 0;
  EMBANK_RETURN_IF_ERROR(is_current_damaged ? Move(store / current, store / set_aside)
                                            : Remove(store / current));
  EMBANK_RETURN_IF_ERROR(SyncFolder(database));

  const std::set<std::string> in_use = NamesIn(manifest);
  for (const std::string& name : in_use) {
    if (IsFile(scratch / name)) EMBANK_RETURN_IF_ERROR(Move(scratch / name, database));
  }
  EMBANK_RETURN_IF_ERROR(SyncFolder(database));

  for (const std::string& name : damaged) {
    if (name != current) EMBANK_RETURN_IF_ERROR(Move(store / name, store / set_aside));
  }
  EMBANK_RETURN_IF_ERROR(SyncFolder(store / set_aside));
  for (const DatabaseFile& file : survey.files) {
    if (!in_use.contains(file.name)) EMBANK_RETURN_IF_ERROR(Remove(database / file.name));
  }
  EMBANK_RETURN_IF_ERROR(WriteCatalogCopy(store, survey.catalog));
  if (!IsFile(store / kFormatFile)) EMBANK_RETURN_IF_ERROR(WriteFormat(store));
  EMBANK_RETURN_IF_ERROR(InstallManifest(database, manifest));
  return set_aside;
}

}  // namespace embank
