#include "storage/datasets/entry_removal.h"

#include <rocksdb/metadata.h>

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "base/status.h"
#include "base/text.h"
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
    database.space().BorrowForRemoval(static_cast<int64_t>(file.bytes));
    EMBANK_RETURN_IF_ERROR(ForEachWholeRecord(database, {file}, stop, move));
    const bool is_short = std::cmp_less(database.space().FreeAfterFlush(), 2 * bytes_per_step);
    if (moved < bytes_per_step && !is_short) continue;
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
    EMBANK_RETURN_IF_ERROR(database.AwaitWriteBuffer());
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

int64_t BytesToDelete(const Database& database, const Key& view, int64_t entries) {
  constexpr int64_t kBytesPerDeletion = 32;
  rocksdb::ColumnFamilyMetaData tables;
  if (const FamilyPtr family = database.FindFamily(view))
    database.rocks().GetColumnFamilyMetaData(family->handle.get(), &tables);
  return static_cast<int64_t>(tables.size) + (entries * kBytesPerDeletion);
}

absl::StatusOr<int64_t> DeleteEntries(Store::State& state, const Key& view,
                                      std::span<const Key> keys, const Store::ShouldStop& stop) {
  Database& database = *state.own;
  const absl::Cleanup measure_again = [&state] { state.limit.Reset(); };
  const absl::MutexLock lock(state.families_mutex);
  FamilyPtr family = database.FindFamily(view);
  if (family == nullptr || keys.empty()) return 0;
  database.Flush().IgnoreError();  // A full disk must not keep a whole view from going.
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
  } else if (going > 0) {
    const int64_t lacking = database.space().BorrowForRemoval(BytesToDelete(database, view, going));
    if (lacking > 0) {
      return absl::ResourceExhaustedError(
          absl::StrCat("removing some of a view's entries takes ", FormatBytes(lacking),
                       " more than the store's disk has free. `embank rm --view` takes none."));
    }
    EMBANK_RETURN_IF_ERROR(DeleteKeys(database, *family, keys, is_stored));
  }
  return going;
}

absl::Status ReclaimSpace(Store::State& state, const Key& view, const Store::ShouldStop& stop) {
  const absl::Cleanup measure_again = [&state] { state.limit.Reset(); };
  const absl::MutexLock lock(state.families_mutex);
  const FamilyPtr family = state.own->FindFamily(view);
  absl::Status status =
      family == nullptr ? absl::OkStatus() : MoveSurvivors(*state.own, *family, stop);
  if (!absl::IsResourceExhausted(status)) return status;
  return absl::ResourceExhaustedError(
      "the entries are removed, but the disk is too full to move others out of their files. Free "
      "about 150 MB, and run this again to get their space back.");
}

}  // namespace embank
