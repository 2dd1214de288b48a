// RocksDB's settings for terabytes of large, immutable values under random keys.

#pragma once

#include <rocksdb/options.h>

#include <cstddef>
#include <memory>

namespace embank {

// Larger records go to blob files, which are written once and never compacted.
inline constexpr size_t kMinBlobBytes = 256;
// The first release kept more in tables. A compaction moves the larger ones out.
inline constexpr size_t kMostBytesInTable = 511;

struct RocksDbOptions {
  // Indexes, filters, write buffers and the positions of records all count against its capacity.
  std::shared_ptr<rocksdb::Cache> cache;
  // Its capacity is that of their page tables.
  std::shared_ptr<rocksdb::Cache> mapped_files;
  rocksdb::DBOptions database;
  rocksdb::ColumnFamilyOptions catalog;
  rocksdb::ColumnFamilyOptions view;
};

RocksDbOptions MakeRocksDbOptions(size_t cache_bytes);

}  // namespace embank
