// The calls of Database that deal with a failing disk, and with what it has damaged.

#include <fcntl.h>
#include <rocksdb/convenience.h>
#include <rocksdb/env.h>
#include <rocksdb/metadata.h>
#include <rocksdb/write_buffer_manager.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <system_error>
#include <tuple>

#include "absl/time/clock.h"
#include "base/status.h"
#include "storage/rocks/database.h"
#include "storage/rocks/files/blob_file.h"

namespace embank {
namespace {

// Free space tells nothing of a quota, so this writes. Each Resume in vain would leave a write
// buffer and a log behind.
bool TakesAWrite(rocksdb::Env& disk, const fs::path& folder) {
  constexpr size_t kProbeBytes = 256 << 10;
  const std::string probe = folder / "probe";
  const rocksdb::Status written =
      rocksdb::WriteStringToFile(&disk, std::string(kProbeBytes, 'x'), probe, /*should_sync=*/true);
  disk.DeleteFile(probe).PermitUncheckedError();
  return written.ok();
}

}  // namespace

std::vector<DatabaseFile> Database::FilesOf(rocksdb::ColumnFamilyHandle& family) const {
  rocksdb::ColumnFamilyMetaData listed;
  rocks_->GetColumnFamilyMetaData(&family, &listed);
  std::vector<DatabaseFile> files;
  const auto add = [&files](FileKind kind, uint64_t number, uint64_t bytes) {
    files.push_back({kind, number, FileName(kind, number), bytes});
  };
  for (const rocksdb::LevelMetaData& level : listed.levels) {
    for (const rocksdb::SstFileMetaData& table : level.files)
      add(FileKind::kTable, table.file_number, table.size);
  }
  for (const rocksdb::BlobMetaData& blob : listed.blob_files)
    add(FileKind::kBlob, blob.blob_file_number, blob.blob_file_size);
  std::ranges::sort(files, {}, &DatabaseFile::number);
  return files;
}

std::vector<DatabaseFile> Database::MismatchedFiles() const {
  std::vector<DatabaseFile> mismatched;
  const auto check = [&](rocksdb::ColumnFamilyHandle& family) {
    for (const DatabaseFile& file : FilesOf(family)) {
      std::error_code error;
      if (fs::file_size(folder_.database() / file.name, error) == file.bytes) continue;
      // A compaction may have replaced it meanwhile.
      if (std::ranges::count(FilesOf(family), file.number, &DatabaseFile::number) > 0)
        mismatched.push_back(file);
    }
  };
  check(*rocks_->DefaultColumnFamily());
  for (const FamilyPtr& family : Families()) check(*family->handle);
  return mismatched;
}

absl::Status Database::CheckTables(const Family& family) const {
  for (const DatabaseFile& file : FilesOf(*family.handle)) {
    if (file.kind != FileKind::kTable) continue;
    // Not through the cache, which may have a block from before it was damaged.
    const rocksdb::Status status =
        rocksdb::VerifySstFileChecksum({}, {}, folder_.database() / file.name);
    // A compaction may have replaced it meanwhile.
    if (!status.ok() &&
        std::ranges::count(FilesOf(*family.handle), file.number, &DatabaseFile::number) > 0)
      return FromRocksDb(status);
  }
  return absl::OkStatus();
}

void Database::ReleaseLeftover(const DatabaseFile& file) const {
  disk_->Release(folder_.database() / file.name);
  DeleteCutBlobFiles({file});
}

void Database::DeleteCutBlobFiles(const std::vector<DatabaseFile>& unused) const {
  for (const DatabaseFile& file : unused) {
    const fs::path path = folder_.database() / file.name;
    if (file.kind == FileKind::kBlob && !HasBlobFooter(path))
      disk_->DeleteFile(path, {}, nullptr).PermitUncheckedError();
  }
}

void Database::FreeSpaceOf(const std::vector<DatabaseFile>& files) const {
  for (const DatabaseFile& file : files) {
    const fs::path path = folder_.database() / file.name;
    const absl::StatusOr<Fd> fd = OpenFile(path, O_WRONLY);
    if (!disk_->DeleteFile(path, {}, nullptr).ok() || !fd.ok()) continue;
    // RocksDB has it open, which would keep its space. A backup may have it too, and keeps it.
    if (struct stat found{}; fstat(fd->get(), &found) == 0 && found.st_nlink == 0)
      std::ignore = ftruncate(fd->get(), 0);
  }
}

absl::Status Database::CheckInPlace() const {
  return disk_->HoldsItsFolder() ? folder_.CheckInPlace() : StoreIsGone(folder_.path());
}

absl::Status Database::CheckWritable() const {
  EMBANK_RETURN_IF_ERROR(CheckInPlace());
  return faults_->CheckWritable();
}

absl::Status Database::CheckRoom() const {
  EMBANK_RETURN_IF_ERROR(CheckWritable());
  return space_.Check();
}

absl::Status Database::AwaitRoom(size_t record_bytes) const {
  EMBANK_RETURN_IF_ERROR(AwaitWriteBuffer());
  return space_.Admit(record_bytes);
}

absl::Status Database::AwaitWriteBuffer() const {
  // RocksDB could stall a write like this itself, but after a failed flush it would never wake it.
  const rocksdb::WriteBufferManager& buffers = *options_.database.write_buffer_manager;
  while (true) {
    EMBANK_RETURN_IF_ERROR(faults_->CheckWritable());
    const bool is_flushing = buffers.mutable_memtable_memory_usage() < buffers.buffer_size() / 2;
    if (buffers.memory_usage() < buffers.buffer_size() || !is_flushing) return absl::OkStatus();
    absl::SleepFor(absl::Microseconds(500));
  }
}

absl::Status Database::FromWrite(const rocksdb::Status& status) const {
  // RocksDB does not tell its listeners of every one.
  if (status.IsIOError() && faults_->CheckWritable().ok()) faults_->NoteFailedWrite(status);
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
    return space_.CanFlush() && TakesAWrite(*env_, folder_.database()) && rocks_->Resume().ok();
  });
  if (faults_->CheckWritable().ok()) space_.RefillReserve(/*is_closing=*/false);
}

std::string Database::Problem() const {
  if (const absl::Status status = folder_.is_read_only() ? absl::OkStatus() : CheckRoom();
      !status.ok())
    return std::string(status.message());
  if (catalog_.is_damaged()) {
    return absl::StrCat("a table of the names in the store ", folder_.path().string(),
                        " is damaged. Stop any daemon, and mend it with `embank repair`.");
  }
  if (!faults_->has_damaged_tables()) return "";
  return absl::StrCat("a file of the store ", folder_.path().string(),
                      " is damaged, so some entries are misses. Bring them back with `embank "
                      "repair`, or with `embank verify --drop` while a daemon runs.");
}

}  // namespace embank
