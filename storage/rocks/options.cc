#include "storage/rocks/options.h"

#include <rocksdb/advanced_cache.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/table.h>
#include <rocksdb/write_buffer_manager.h>
#include <sys/resource.h>

#include <algorithm>

namespace embank {
namespace {

constexpr size_t kMebibyte = 1 << 20;

// Half of the descriptors that this process may have; clients get the others.
int MaxOpenFiles() {
  rlimit limit{.rlim_cur = 1024};
  getrlimit(RLIMIT_NOFILE, &limit);
  return static_cast<int>(std::min<rlim_t>(limit.rlim_cur / 2, 1 << 15));
}

// The page cache has the data blocks, and random keys would seldom come back to one.
class CacheWithoutDataBlocks final : public rocksdb::CacheWrapper {
 public:
  using CacheWrapper::CacheWrapper;

  const char* Name() const override { return "CacheWithoutDataBlocks"; }

  rocksdb::Status Insert(const rocksdb::Slice& key, ObjectPtr block, const CacheItemHelper* helper,
                         size_t charge, Handle** handle, Priority priority,
                         const rocksdb::Slice& compressed, rocksdb::CompressionType type) override {
    if (helper->role != rocksdb::CacheEntryRole::kDataBlock || handle == nullptr)
      return target_->Insert(key, block, helper, charge, handle, priority, compressed, type);
    *handle = target_->CreateStandalone(key, block, helper, charge, /*allow_uncharged=*/true);
    return rocksdb::Status::OK();
  }
};

std::shared_ptr<rocksdb::TableFactory> PartitionedTables(std::shared_ptr<rocksdb::Cache> cache) {
  rocksdb::BlockBasedTableOptions table;
  table.block_cache = std::make_shared<CacheWithoutDataBlocks>(std::move(cache));
  // Each false alarm reads a block, and filling a store is all misses.
  table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(16));
  // Keys are hashes: they share no prefixes, and their places can be guessed.
  table.block_restart_interval = 1;
  table.index_block_search_type = rocksdb::BlockBasedTableOptions::kInterpolation;
  table.index_type = rocksdb::BlockBasedTableOptions::kTwoLevelIndexSearch;
  table.partition_filters = true;
  table.cache_index_and_filter_blocks = true;
  table.pin_l0_filter_and_index_blocks_in_cache = true;
  return std::shared_ptr<rocksdb::TableFactory>(rocksdb::NewBlockBasedTableFactory(table));
}

}  // namespace

RocksDbOptions MakeRocksDbOptions(size_t cache_bytes) {
  RocksDbOptions options;

  options.cache = rocksdb::NewLRUCache(cache_bytes, /*num_shard_bits=*/2);
  options.mapped_files = rocksdb::NewLRUCache(cache_bytes / 4, /*num_shard_bits=*/0);

  const size_t write_bytes = std::clamp(cache_bytes / 4, 16 * kMebibyte, 512 * kMebibyte);
  rocksdb::DBOptions& database = options.database;
  // Records don't depend on each other, so a damaged one need not cost those after it.
  database.wal_recovery_mode = rocksdb::WALRecoveryMode::kSkipAnyCorruptedRecords;
  database.max_bgerror_resume_count = 0;  // Database::Recover does it.
  // Otherwise a flush that was queued when the disk failed takes the place of the one that
  // DB::Resume asks for, and is then dropped, so that Resume waits for ever.
  database.atomic_flush = true;
  database.write_buffer_manager =
      std::make_shared<rocksdb::WriteBufferManager>(write_bytes, options.cache);
  database.max_total_wal_size = 2 * write_bytes;
  database.max_open_files = MaxOpenFiles();
  database.table_cache_numshardbits = 4;  // Each shard rounds its share of that limit up.
  // A quarter of them flush, and one thread can't checksum blobs as fast as a disk takes them.
  database.max_background_jobs = 8;
  database.bytes_per_sync = 4 * kMebibyte;
  database.allow_fallocate = false;
  database.info_log_level = rocksdb::WARN_LEVEL;
  database.keep_log_file_num = 3;
  database.max_log_file_size = 4 * kMebibyte;
  database.stats_dump_period_sec = 0;
  database.stats_persist_period_sec = 0;

  options.catalog.compression = rocksdb::kNoCompression;
  options.catalog.table_factory = PartitionedTables(options.cache);

  options.view = options.catalog;
  options.view.write_buffer_size = write_bytes / 4;
  options.view.uncache_aggressiveness = 300;
  options.view.max_write_buffer_number = 5;
  options.view.enable_blob_files = true;
  options.view.min_blob_size = kMinBlobBytes;
  return options;
}

}  // namespace embank
