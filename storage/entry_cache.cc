#include "storage/entry_cache.h"

#include <rocksdb/advanced_cache.h>

namespace embank {
namespace {

void DeleteEntry(void* entry, rocksdb::MemoryAllocator* /*allocator*/) {
  delete static_cast<Entry*>(entry);
}

}  // namespace

std::optional<Entry> EntryCache::Find(const EntryKey& key) const {
  rocksdb::Cache::Handle* handle = cache_->Lookup(key.Bytes());
  if (handle == nullptr) return std::nullopt;
  Entry entry = *static_cast<const Entry*>(cache_->Value(handle));
  cache_->Release(handle);
  return entry;
}

bool EntryCache::Admits(size_t record_bytes) {
  const size_t capacity = cache_->GetCapacity();
  if (record_bytes > capacity / 16) return false;
  constexpr uint32_t kOneIn = 32;
  return cache_->GetUsage() < capacity - (capacity / 32) || offers_when_full_++ % kOneIn == 0;
}

void EntryCache::Insert(const EntryKey& key, const Entry& entry, size_t record_bytes) {
  static const rocksdb::Cache::CacheItemHelper kHelper(rocksdb::CacheEntryRole::kMisc, DeleteEntry);
  constexpr size_t kBookkeeping = sizeof(Entry) + 256;
  // Without a strict capacity limit, the cache always takes ownership.
  cache_
      ->Insert(key.Bytes(), new Entry(entry), &kHelper, record_bytes + kBookkeeping, nullptr,
               rocksdb::Cache::Priority::BOTTOM)
      .PermitUncheckedError();
}

}  // namespace embank
