// The calls of Database that deal with a failing disk, and with what it has damaged.

#include <rocksdb/convenience.h>
#include <rocksdb/env.h>
#include <rocksdb/metadata.h>
#include <rocksdb/sst_file_reader.h>
#include <rocksdb/write_buffer_manager.h>

#include "absl/time/clock.h"
#include "base/status.h"
#include "storage/database.h"

namespace embank {
namespace {

// Free space tells nothing of a quota, so this writes too. Each Resume in vain would leave a write
// buffer and a log behind.
bool HasRoom(rocksdb::Env& disk, const fs::path& folder, uint64_t bytes) {
  constexpr size_t kProbeBytes = 256 << 10;
  uint64_t free = 0;
  if (disk.GetFreeSpace(folder, &free).ok() && free < bytes + kProbeBytes) return false;
  const std::string probe = folder / "probe";
  const rocksdb::Status written =
      rocksdb::WriteStringToFile(&disk, std::string(kProbeBytes, 'x'), probe, /*should_sync=*/true);
  disk.DeleteFile(probe).PermitUncheckedError();
  return written.ok();
}

std::vector<fs::path> TablesOf(rocksdb::DB& rocks, const Family& family) {
  rocksdb::ColumnFamilyMetaData files;
  rocks.GetColumnFamilyMetaData(family.handle.get(), &files);
  std::vector<fs::path> paths;
  for (const rocksdb::LevelMetaData& level : files.levels) {
    for (const rocksdb::SstFileMetaData& file : level.files)
      paths.push_back(fs::path(file.directory) / file.relative_filename);
  }
  return paths;
}

}  // namespace

absl::Status Database::CheckTables(const Family& family) const {
  for (const fs::path& path : TablesOf(*rocks_, family)) {
    // Not through the cache, which may have a block from before it was damaged.
    const rocksdb::Status status = rocksdb::VerifySstFileChecksum({}, {}, path);
    // A compaction may have replaced it meanwhile.
    if (IsFile(path)) EMBANK_RETURN_IF_ERROR(FromRocksDb(status));
  }
  return absl::OkStatus();
}

absl::Status Database::ForEachKeyOfEachTable(
    const Family& family, absl::FunctionRef<absl::Status(const Key&)> visit) const {
  EMBANK_RETURN_IF_ERROR(Flush());
  for (const fs::path& path : TablesOf(*rocks_, family)) {
    rocksdb::SstFileReader table({});
    if (!table.Open(path).ok()) continue;
    const std::unique_ptr<rocksdb::Iterator> it = table.NewTableIterator();
    for (it->SeekToFirst(); it->Valid(); it->Next()) {
      Key key{};
      it->key().ToStringView().copy(key.data(), key.size());
      EMBANK_RETURN_IF_ERROR(visit(key));
    }
  }
  return absl::OkStatus();
}

absl::Status Database::AwaitRoom() const {
  // RocksDB could stall a write like this itself, but after a failed flush it would never wake it.
  const rocksdb::WriteBufferManager& buffers = *options_.database.write_buffer_manager;
  while (true) {
    EMBANK_RETURN_IF_ERROR(CheckWritable());
    const bool is_flushing = buffers.mutable_memtable_memory_usage() < buffers.buffer_size() / 2;
    if (buffers.memory_usage() < buffers.buffer_size() || !is_flushing) return absl::OkStatus();
    absl::SleepFor(absl::Microseconds(500));
  }
}

absl::Status Database::FromWrite(const rocksdb::Status& status) const {
  if (!status.ok()) EMBANK_RETURN_IF_ERROR(CheckWritable());
  return FromRocksDb(status);
}

void Database::Recover() const {
  // They would fail again and again, until the tables that pile up stop all writes.
  const std::set<std::string> names = faults_->TakeUncompactable();
  const auto stop_compacting = [&](rocksdb::ColumnFamilyHandle* handle) {
    if (names.contains(handle->GetName()))
      rocks_->SetOptions(handle, {{"disable_auto_compactions", "true"}}).PermitUncheckedError();
  };
  if (!names.empty()) {
    stop_compacting(rocks_->DefaultColumnFamily());
    for (const FamilyPtr& family : Families()) stop_compacting(family->handle.get());
  }

  faults_->Recover([this] {
    uint64_t unwritten = 0;
    rocks_->GetAggregatedIntProperty(rocksdb::DB::Properties::kCurSizeAllMemTables, &unwritten);
    return HasRoom(*options_.database.env, folder_.database(), unwritten) && rocks_->Resume().ok();
  });
}

std::string Database::Problem() const {
  if (const absl::Status status = CheckWritable(); !status.ok())
    return std::string(status.message());
  if (!faults_->has_damaged_tables()) return "";
  return "a file of the store is damaged, so some entries are misses again. Mend it with `embank "
         "verify --drop`.";
}

}  // namespace embank
