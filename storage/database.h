#pragma once

#include <rocksdb/db.h>

#include <atomic>
#include <cstdint>
#include <map>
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
#include "storage/disk_faults.h"
#include "storage/keys.h"
#include "storage/rocksdb_options.h"
#include "storage/store_folder.h"

namespace embank {

inline constexpr std::string_view kNamePrefix = "name/";
inline constexpr std::string_view kModelPrefix = "model/";
inline constexpr std::string_view kViewPrefix = "view/";

absl::Status FromRocksDb(const rocksdb::Status& status);

// One view's records. Once dropped, its files stay until the last holder lets go.
struct Family {
  Key view;
  Key cache_id;  // Never used again in this process, so a dropped family's cached entries are dead.
  std::unique_ptr<rocksdb::ColumnFamilyHandle> handle;
  std::atomic<uint64_t> writes = 0;
  std::atomic<bool> is_in_catalog = false;  // Known to be, since this process has written it.
};
using FamilyPtr = std::shared_ptr<Family>;

// The RocksDB in a store's folder: a family for each view, and the catalog. Thread-safe.
class Database {
 public:
  // It is read-only if `folder` is.
  static absl::StatusOr<std::unique_ptr<Database>> Open(StoreFolder folder, RocksDbOptions options);
  ~Database();

  // Null if there is none.
  FamilyPtr FindFamily(const Key& view) const;
  std::vector<FamilyPtr> Families() const;
  absl::StatusOr<FamilyPtr> FindOrCreateFamily(const ViewId& view);
  absl::Status DropFamily(const Key& view);

  // Has `fill` write a new family, which then takes this one's place. A crash leaves all of one or
  // of the other. Nothing else may write to the family meanwhile.
  absl::Status RebuildFamily(const Family& family,
                             absl::FunctionRef<absl::Status(const Family& next)> fill);

  // NOT_FOUND if there is no record, and DATA_LOSS if it is damaged.
  absl::StatusOr<Entry> Read(const Family& family, const Key& input) const;

  // Checks each record as Read does, but sooner, and keeps none of their columns.
  std::vector<absl::StatusOr<Entry>> DescribeEach(const Family& family,
                                                  std::span<const Key> inputs) const;

  // DATA_LOSS if a table on disk fails RocksDB's own checksums.
  absl::Status CheckTables(const Family& family) const;

  // In order of key, without reading blobs. DATA_LOSS, at the end, if it had to pass over a part.
  absl::Status ForEachKey(const Family& family,
                          absl::FunctionRef<absl::Status(const Key&)> visit) const;

  // Table by table, so that damage in one hides nothing of the others. A key may come twice.
  absl::Status ForEachKeyOfEachTable(const Family& family,
                                     absl::FunctionRef<absl::Status(const Key&)> visit) const;

  absl::StatusOr<std::string> ReadCatalog(std::string_view prefix, std::string_view name) const;
  // By name, without `prefix`. It warns of damage, and gives what comes before that.
  absl::StatusOr<std::map<std::string, std::string>> ListCatalog(std::string_view prefix) const;
  absl::Status WriteCatalog(rocksdb::WriteBatch& batch) const;

  // Empties the write buffers, and with them the log.
  absl::Status Flush() const;

  // Fails, with the cause, while the disk takes no writes.
  absl::Status CheckWritable() const { return faults_->CheckWritable(); }
  // The same, and waits while the write buffers are full. Call it before writing a record.
  absl::Status AwaitRoom() const;
  absl::Status FromWrite(const rocksdb::Status& status) const;
  // Goes on writing, if that has failed and the disk has room again.
  void Recover() const;
  // What an operator should know of, if anything.
  std::string Problem() const;
  void MarkMended() { faults_->set_has_damaged_tables(false); }

  // Of its files, without what is still in the write buffers.
  uint64_t BytesOf(const Family& family) const;
  uint64_t BytesOfAll() const;

  rocksdb::DB& rocks() const { return *rocks_; }
  StoreFolder& folder() { return folder_; }
  const StoreFolder& folder() const { return folder_; }

 private:
  Database(StoreFolder folder, RocksDbOptions options);

  absl::Status OpenRocks(bool passes_over_damage);
  absl::StatusOr<FamilyPtr> CreateFamily(const Key& view, const std::string& name) const;
  void SetFamily(const Key& view, FamilyPtr family);

  // In the order that they are needed, so that they close in reverse.
  StoreFolder folder_;
  const RocksDbOptions options_;
  const std::shared_ptr<DiskFaults> faults_ = std::make_shared<DiskFaults>();
  std::unique_ptr<rocksdb::DB> rocks_;
  absl::Mutex change_mutex_;  // Not `mutex_`: hits must not wait for the disk.
  mutable absl::Mutex mutex_;
  absl::flat_hash_map<Key, FamilyPtr> families_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace embank
