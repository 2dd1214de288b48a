#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "base/entry.h"
#include "base/hash.h"

namespace rocksdb {
class Cache;
}  // namespace rocksdb

namespace embank {

// Entries that have been read and verified, so that reading one again costs neither a search nor a
// checksum. They share one budget with RocksDB's own blocks. Thread-safe.
class EntryCache {
 public:
  explicit EntryCache(std::shared_ptr<rocksdb::Cache> cache) : cache_(std::move(cache)) {}

  std::optional<Entry> Find(const EntryKey& key) const;

  // Whether to insert a record that has just been read. An epoch reads everything once, which would
  // evict each entry before its next use, so a full cache takes in only a few.
  bool Admits(size_t record_bytes);

  void Insert(const EntryKey& key, const Entry& entry, size_t record_bytes);

 private:
  std::shared_ptr<rocksdb::Cache> cache_;
  std::atomic<uint32_t> offers_when_full_ = 0;
};

}  // namespace embank
