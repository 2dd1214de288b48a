#include "storage/datasets/entry_removal.h"

#include <rocksdb/metadata.h>

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "base/status.h"
#include "storage/datasets/view_inputs.h"
#include "storage/folder/store_format.h"
#include "storage/mending.h"
#include "storage/store_state.h"

namespace embank {
namespace {

// It rewrites only tables, and lets go of each blob file that no key leads to any more.
absl::Status CompactKeys(const Database& database, const Family& family) {
  EMBANK_RETURN_IF_ERROR(database.Flush());
  rocksdb::CompactRangeOptions options;
  options.bottommost_level_compaction = rocksdb::BottommostLevelCompaction::kForceOptimized;
  const absl::Status status = database.FromWrite(
      database.rocks().CompactRange(options, family.handle.get(), nullptr, nullptr));
  family.index->Clear();
  return status;
}

std::vector<DatabaseFile> FilesWithGarbage(const Database& database, const Family& family) {
  rocksdb::ColumnFamilyMetaData listed;
  database.rocks().GetColumnFamilyMetaData(family.handle.get(), &listed);
  std::vector<DatabaseFile> files;
  for (const rocksdb::BlobMetaData& blob : listed.blob_files) {
    if (blob.garbage_blob_count == 0) continue;
    files.push_back({FileKind::kBlob, blob.blob_file_number,
                     FileName(FileKind::kBlob, blob.blob_file_number), blob.blob_file_size});
  }
  return files;
}

// RocksDB's own collection of garbage would rewrite every blob file, and need room for them all.
absl::Status MoveSurvivors(const Database& database, const Family& family,
                           const Store::ShouldStop& stop) {
  const uint64_t bytes_per_step = std::max<uint64_t>(database.BytesOf(family) / 16, 64 << 20);
  uint64_t moved = 0;
  const auto move = [&](const FoundRecord& found) {
    if (found.key.view != family.view) return absl::OkStatus();
    EMBANK_ASSIGN_OR_RETURN(const RecordPtr record,
                            ReadListed(database, family, found.key.input, Tables::kSound));
    if (record == nullptr) return absl::OkStatus();
    moved += record->size();
    EMBANK_RETURN_IF_ERROR(database.AwaitRoom(record->size()));
    return database.Write(family, found.key.input, record->ToStringView(), /*is_logged=*/false);
  };
  for (const DatabaseFile& file : FilesWithGarbage(database, family)) {
    EMBANK_RETURN_IF_ERROR(ForEachWholeRecord(database, {file}, stop, move));
    if (moved < bytes_per_step) continue;
    EMBANK_RETURN_IF_ERROR(CompactKeys(database, family));
    moved = 0;
  }
  return moved == 0 ? absl::OkStatus() : CompactKeys(database, family);
}

absl::Status DeleteKeys(const Database& database, const Family& family, std::span<const Key> keys,
                        const std::vector<bool>& is_stored) {
  rocksdb::WriteOptions unlogged;
  unlogged.disableWAL = true;
  // So that the log has none of them, from which they would be recovered.
  EMBANK_RETURN_IF_ERROR(database.Flush());
  for (size_t at = 0; at < keys.size(); ++at) {
    if (!is_stored[at]) continue;
    EMBANK_RETURN_IF_ERROR(database.AwaitRoom(sizeof(Key)));
    EMBANK_RETURN_IF_ERROR(database.FromWrite(
        database.rocks().Delete(unlogged, family.handle.get(), Bytes(keys[at]))));
  }
  return CompactKeys(database, family);
}

}  // namespace

absl::StatusOr<int64_t> MarkStored(const Database& database, const Key& view,
                                   std::span<const Key> keys, const Store::ShouldStop& stop,
                                   std::vector<bool>& is_stored) {
  const FamilyPtr family = database.FindFamily(view);
  if (family == nullptr) return 0;
  int64_t others = 0;
  size_t next = 0;
  EMBANK_RETURN_IF_ERROR(ForEachKey(database, *family, stop, [&](const Key& stored) {
    while (next < keys.size() && kKeyOrder(keys[next], stored)) ++next;
    others += next < keys.size() && keys[next] == stored ? 0 : 1;
    for (; next < keys.size() && keys[next] == stored; ++next) is_stored[next] = true;
    return absl::OkStatus();
  }));
  return others;
}

absl::Status RemoveEntries(Store::State& state, const Key& view, std::span<const Key> keys,
                           const Store::ShouldStop& stop, Freed& freed) {
  Database& database = *state.own;
  const absl::Cleanup measure_again = [&state] { state.limit.Reset(); };
  const absl::MutexLock lock(state.families_mutex);
  FamilyPtr family = database.FindFamily(view);
  if (family == nullptr || keys.empty()) return absl::OkStatus();
  database.Flush().IgnoreError();  // A full disk must not keep a whole view from going.
  const uint64_t bytes = database.BytesOf(*family);
  std::vector<bool> is_stored(keys.size());
  absl::StatusOr<int64_t> others = MarkStored(database, view, keys, stop, is_stored);
  if (const absl::Status tables = database.CheckTables(*family); !tables.ok()) others = tables;
  if (absl::IsDataLoss(others.status()))
    return NeedsRepair(database.folder().path(), "a table of keys can't be read");
  EMBANK_RETURN_IF_ERROR(others.status());

  const int64_t going = std::ranges::count(is_stored, true);
  if (*others == 0) {
    family = nullptr;
    EMBANK_RETURN_IF_ERROR(database.DropFamily(view));
  } else {
    if (going > 0) EMBANK_RETURN_IF_ERROR(DeleteKeys(database, *family, keys, is_stored));
    // Even if none are going, since an earlier removal may have ended here.
    EMBANK_RETURN_IF_ERROR(MoveSurvivors(database, *family, stop));
  }
  freed.entries += going;
  freed.bytes += bytes - std::min(bytes, family == nullptr ? 0 : database.BytesOf(*family));
  return absl::OkStatus();
}

}  // namespace embank
