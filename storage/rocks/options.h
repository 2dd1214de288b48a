// RocksDB's settings for terabytes of large, immutable values under random keys.

#pragma once

#include <rocksdb/options.h>

#include <cstddef>
#include <memory>

namespace embank {

// Larger records go to blob files, which are written once and never compacted.
inline constexpr size_t kMinBlobBytes = 512;

struct RocksDbOptions {
  // Indexes, filters, write buffers and cached entries all count against its capacity.
  std::shared_ptr<rocksdb::Cache> cache;
  rocksdb::DBOptions database;
  rocksdb::ColumnFamilyOptions catalog;
  rocksdb::ColumnFamilyOptions view;
};

RocksDbOptions MakeRocksDbOptions(size_t cache_bytes);

}  // namespace embank
