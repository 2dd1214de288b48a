#pragma once

#include <rocksdb/db.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "base/entry.h"
#include "base/hash.h"
#include "storage/direct/record_index.h"
#include "storage/folder/store_folder.h"
#include "storage/rocks/catalog_table.h"
#include "storage/rocks/disk_faults.h"
#include "storage/rocks/disk_space.h"
#include "storage/rocks/files/names.h"
#include "storage/rocks/files/state_file.h"
#include "storage/rocks/guarded_disk.h"
#include "storage/rocks/options.h"
#include "storage/rocks/status.h"

namespace embank {

// One view's records. Once dropped, its files stay until the last holder lets go.
struct Family {
  Key view;
  std::unique_ptr<rocksdb::ColumnFamilyHandle> handle;
  std::unique_ptr<RecordIndex> index;
  std::atomic<uint64_t> writes = 0;
  std::atomic<bool> is_in_catalog = false;  // Known to be, since this process has looked.
};
using FamilyPtr = std::shared_ptr<Family>;

// The bytes of a record, which has passed its checksum.
using RecordPtr = std::shared_ptr<const rocksdb::PinnableSlice>;

// RocksDB may crash on a damaged table unless it tests its checksums. But it then tests those of
// blobs too, which is slow and needless. So who reads many records calls CheckTables first.
enum class Tables { kUnchecked, kSound };

// The RocksDB in a store's folder: a family for each view, and the catalog. Thread-safe.
class Database {
 public:
  // It is read-only if `folder` is. Otherwise it keeps what a crash has left until ReleaseLeftover.
  static absl::StatusOr<std::unique_ptr<Database>> Open(StoreFolder folder, RocksDbOptions options);
  ~Database();

  // Null if there is none.
  FamilyPtr FindFamily(const Key& view) const;
  std::vector<FamilyPtr> Families() const;
  size_t CountFamilies() const;
  // With its canonical text, unless the catalog has lost that.
  ViewId IdOf(const Key& view) const;
  absl::StatusOr<FamilyPtr> FindOrCreateFamily(const ViewId& view);
  // It works on a full disk too.
  absl::Status DropFamily(const Key& view);

  // Has `fill` write a new family, which then takes this one's place. A crash leaves all of one or
  // of the other. Nothing else may write to the family meanwhile.
  absl::Status RebuildFamily(const Family& family,
                             absl::FunctionRef<absl::Status(const Family& next)> fill);

  // NOT_FOUND if there is no record, and DATA_LOSS if it is damaged.
  absl::StatusOr<RecordPtr> ReadRecord(const Family& family, const Key& input,
                                       Tables tables = Tables::kUnchecked) const;
  // Likewise, and UNIMPLEMENTED if only a newer version can read it.
  absl::StatusOr<Entry> Read(const Family& family, const Key& input) const;

  // In order of key, without reading blobs. DATA_LOSS, at the end, if it had to pass over a part.
  absl::Status ForEachKey(const Family& family,
                          absl::FunctionRef<absl::Status(const Key&)> visit) const;

  // Fails unless records of this size may be written, and waits while the write buffers are full.
  absl::Status AwaitRoom(size_t record_bytes) const;
  // The same for a deletion, which a nearly full disk must not refuse.
  absl::Status AwaitWriteBuffer() const;
  DiskSpace& space() const { return space_; }
  // Unless it `is_logged`, a crash loses them until the next flush.
  absl::Status Write(const Family& family, std::span<const Key> inputs,
                     std::span<const std::string_view> records, bool is_logged) const;
  absl::Status Write(const Family& family, const Key& input, std::string_view record,
                     bool is_logged) const {
    return Write(family, {&input, 1}, {&record, 1}, is_logged);
  }
  // Empties the write buffers, and with them the log.
  absl::Status Flush() const;

  // Each fails for what the one before it does, and more: the store is no longer at its path; the
  // disk takes no writes; the disk has no room for more records.
  absl::Status CheckInPlace() const;
  absl::Status CheckWritable() const;
  absl::Status CheckRoom() const;
  absl::Status FromWrite(const rocksdb::Status& status) const;
  // Goes on writing, if that has failed and the disk has room again.
  void Recover() const;
  // What an operator should know of, if anything.
  std::string Problem() const;
  void MarkMended() { faults_->set_has_damaged_tables(false); }

  // Its tables and blob files, oldest first, each with the size that it should have.
  std::vector<DatabaseFile> FilesOf(rocksdb::ColumnFamilyHandle& family) const;
  // Those of any family that are missing, or of another size.
  std::vector<DatabaseFile> MismatchedFiles() const;
  // DATA_LOSS if a table on disk fails RocksDB's own checksums.
  absl::Status CheckTables(const Family& family) const;
  void ReleaseLeftover(const DatabaseFile& file) const;
  // RocksDB deletes every other file that it no longer uses, but no blob file without a footer.
  void DeleteCutBlobFiles(const std::vector<DatabaseFile>& unused) const;

  // Of its files, without what is still in the write buffers.
  uint64_t BytesOf(const Family& family) const;
  uint64_t BytesOfAll() const;
  uint64_t BytesInWriteBuffers() const;

  // The names of the families that a newer version has made. They are kept as they are.
  const std::vector<std::string>& unknown_families() const { return unknown_families_; }

  rocksdb::DB& rocks() const { return *rocks_; }
  CatalogTable& catalog() { return catalog_; }
  const CatalogTable& catalog() const { return catalog_; }
  StoreFolder& folder() { return folder_; }
  const StoreFolder& folder() const { return folder_; }

 private:
  Database(StoreFolder folder, RocksDbOptions options);

  absl::Status Start();
  absl::Status OpenRocks(const rocksdb::DBOptions& options);
  void CloseRocks();
  absl::Status DropHandle(rocksdb::ColumnFamilyHandle* handle) const;
  void FreeSpaceOf(const std::vector<DatabaseFile>& files) const;
  FamilyPtr MakeFamily(const Key& view, rocksdb::ColumnFamilyHandle* handle) const;
  absl::StatusOr<FamilyPtr> CreateFamily(const Key& view, const std::string& name) const;
  void SetFamily(const Key& view, FamilyPtr family);
  absl::StatusOr<RecordPtr> ReadBytes(const Family& family, const Key& input, Tables tables) const;

  // In the order that they are needed, so that they close in reverse.
  StoreFolder folder_;
  const RocksDbOptions options_;
  const std::shared_ptr<GuardedDisk> disk_ = std::make_shared<GuardedDisk>();
  const std::unique_ptr<rocksdb::Env> env_ = rocksdb::NewCompositeEnv(disk_);
  const std::shared_ptr<DiskFaults> faults_ = std::make_shared<DiskFaults>();
  const std::shared_ptr<StateFile> state_ = std::make_shared<StateFile>();
  mutable DiskSpace space_{*this};
  std::unique_ptr<rocksdb::DB> rocks_;
  CatalogTable catalog_{*this};
  std::vector<std::string> unknown_families_;
  absl::Mutex change_mutex_;  // Not `mutex_`: hits must not wait for the disk.
  mutable absl::Mutex mutex_;
  absl::flat_hash_map<Key, FamilyPtr> families_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace embank
