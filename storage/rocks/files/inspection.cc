#include "storage/rocks/files/inspection.h"

#include <rocksdb/db.h>
#include <rocksdb/experimental.h>
#include <rocksdb/file_checksum.h>
#include <rocksdb/file_system.h>

#include <algorithm>
#include <memory>
#include <set>
#include <string>
#include <system_error>

#include "absl/strings/strip.h"
#include "base/status.h"
#include "storage/rocks/files/blob_file.h"
#include "storage/rocks/files/log_file.h"
#include "storage/rocks/files/state_file.h"
#include "storage/rocks/files/table_file.h"
#include "storage/rocks/status.h"

namespace embank {
namespace {

template <typename... Parts>
absl::Status Mismatch(const Parts&... parts) {
  return absl::DataLossError(absl::StrCat(parts...));
}

// RocksDB has other codes too for a manifest that makes no sense.
absl::Status FromManifest(const rocksdb::Status& status, const std::string& name) {
  if (status.ok() || (status.IsIOError() && !IsDamage(status))) return FromRocksDb(status);
  return Mismatch("db/", name, ", the list of its files, is damaged");
}

absl::StatusOr<std::set<uint64_t>> ListedNumbers(const fs::path& folder, const std::string& name) {
  const std::unique_ptr<rocksdb::FileChecksumList> list(rocksdb::NewFileChecksumList());
  EMBANK_RETURN_IF_ERROR(FromManifest(rocksdb::experimental::GetFileChecksumsFromCurrentManifest(
                                          rocksdb::FileSystem::Default().get(), folder, list.get()),
                                      name));
  std::vector<uint64_t> numbers;
  std::vector<std::string> checksums;
  std::vector<std::string> methods;
  EMBANK_RETURN_IF_ERROR(FromRocksDb(list->GetAllFileChecksums(&numbers, &checksums, &methods)));
  return std::set(numbers.begin(), numbers.end());
}

// Stricter than listing its files. With only the catalog's family, it reads no view's tables.
absl::StatusOr<std::unique_ptr<rocksdb::DB>> OpenCatalog(const fs::path& folder,
                                                         const std::string& manifest) {
  rocksdb::Options options;
  options.paranoid_checks = false;
  options.wal_recovery_mode = rocksdb::WALRecoveryMode::kSkipAnyCorruptedRecords;
  std::unique_ptr<rocksdb::DB> rocks;
  EMBANK_RETURN_IF_ERROR(
      FromManifest(rocksdb::DB::OpenForReadOnly(options, folder, &rocks), manifest));
  return rocks;
}

// The records of a crash's leftovers are recovered, but only for views that the store knows. So a
// table must be of a listed family, or repeat what the catalog has.
absl::StatusOr<bool> MayBeLeftover(const fs::path& path, const std::vector<std::string>& families,
                                   rocksdb::DB& catalog) {
  const absl::StatusOr<TableFile> table = TableFile::Open(path);
  if (absl::IsDataLoss(table.status())) return true;  // It was never finished.
  EMBANK_RETURN_IF_ERROR(table.status());
  if (table->family_name() != rocksdb::kDefaultColumnFamilyName)
    return std::ranges::count(families, table->family_name()) > 0;
  bool is_repeat = true;
  const auto compare = [&](const rocksdb::ParsedEntryInfo& entry, std::string_view value) {
    std::string known;
    is_repeat &= entry.type != rocksdb::kEntryPut ||
                 (catalog.Get({}, entry.user_key, &known).ok() && known == value);
    return absl::OkStatus();
  };
  EMBANK_RETURN_IF_ERROR(table->ForEachEntry(compare).status());
  return is_repeat;
}

absl::Status Unlisted(const std::string& manifest, const DatabaseFile& file) {
  return Mismatch("db/", manifest, ", the list of its files, does not know db/", file.name);
}

}  // namespace

absl::StatusOr<ManifestPosition> FindManifest(const fs::path& folder) {
  const absl::StatusOr<std::string> text = ReadFile(folder / kCurrentFile, 1 << 10);
  if (absl::IsNotFound(text.status())) return Mismatch("db/CURRENT is missing");
  if (!absl::IsInvalidArgument(text.status())) EMBANK_RETURN_IF_ERROR(text.status());
  const std::optional<DatabaseFile> file =
      ParseFileName(absl::StripSuffix(text.value_or(""), "\n"));
  if (!file || *text != FileName(FileKind::kManifest, file->number) + "\n")
    return Mismatch("db/CURRENT is damaged");
  std::error_code error;
  const uint64_t bytes = fs::file_size(folder / file->name, error);
  if (error) return Mismatch("db/", file->name, ", the list of its files, is missing");
  return ManifestPosition{.number = file->number, .bytes = bytes};
}

absl::StatusOr<Inspection> InspectDatabase(const fs::path& folder, bool had_owner) {
  EMBANK_ASSIGN_OR_RETURN(const ManifestPosition manifest, FindManifest(folder));
  const std::string name = FileName(FileKind::kManifest, manifest.number);
  const std::optional<DatabaseState> state = StateFile::Read(folder);
  if (state && manifest < state->manifest)
    return Mismatch("db/", name, ", the list of its files, is cut short or out of date");
  EMBANK_ASSIGN_OR_RETURN(const std::vector<DatabaseFile> files, ListDatabaseFiles(folder));
  for (const DatabaseFile& file : files) {
    if (file.kind != FileKind::kLog && file.name != name) continue;
    EMBANK_ASSIGN_OR_RETURN(const bool is_damaged, WouldHangRocksDb(folder / file.name));
    if (is_damaged) return Mismatch("db/", file.name, " has a damaged header");
  }
  EMBANK_ASSIGN_OR_RETURN(const std::set<uint64_t> listed, ListedNumbers(folder, name));

  Inspection found{.was_left_open = state && state->is_open};
  bool has_crashed = found.was_left_open || had_owner;
  // Such a version kept for good each blob file that a crash had left unfinished.
  const bool is_of_earlier_version = !state || state->manifest.number < manifest.number;
  const DatabaseFile* unlisted = nullptr;
  for (const DatabaseFile& file : files) {
    if (!file.MayHoldRecords() || listed.contains(file.number)) continue;
    found.leftovers.push_back(file);
    if (file.kind == FileKind::kLog) {
      has_crashed = true;
    } else if (!is_of_earlier_version || file.kind != FileKind::kBlob ||
               HasBlobFooter(folder / file.name)) {
      unlisted = &file;
    }
  }
  if (unlisted != nullptr && !has_crashed) return Unlisted(name, *unlisted);
  if (!is_of_earlier_version && found.leftovers.empty()) return found;
  EMBANK_ASSIGN_OR_RETURN(const std::unique_ptr catalog, OpenCatalog(folder, name));
  if (!is_of_earlier_version) return found;

  // Nothing vouches for the manifest's length, so the leftovers themselves must look like a
  // crash's.
  std::vector<std::string> families;
  EMBANK_RETURN_IF_ERROR(
      FromManifest(rocksdb::DB::ListColumnFamilies({}, folder, &families), name));
  for (const DatabaseFile& file : found.leftovers) {
    if (file.kind != FileKind::kTable) continue;
    EMBANK_ASSIGN_OR_RETURN(const bool is_plausible,
                            MayBeLeftover(folder / file.name, families, *catalog));
    if (!is_plausible) return Unlisted(name, file);
  }
  return found;
}

}  // namespace embank
