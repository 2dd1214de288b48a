#pragma once

#include <rocksdb/advanced_cache.h>

#include <array>
#include <cstdint>
#include <memory>
#include <utility>

namespace embank {

// One owner's numbered objects in a cache of RocksDB's, whose budget it shares with others. What
// the cache drops lives on for as long as someone uses it. Thread-safe.
template <typename T>
class SharedCache {
 public:
  using Pointer = std::shared_ptr<const T>;

  explicit SharedCache(std::shared_ptr<rocksdb::Cache> cache)
      : cache_(std::move(cache)), owner_(cache_->NewId()) {}

  // Null if there is none.
  Pointer Find(uint64_t number) const {
    rocksdb::Cache::Handle* const handle = cache_->Lookup(CacheKey{{owner_, number}});
    if (handle == nullptr) return nullptr;
    Pointer object = *static_cast<const Pointer*>(cache_->Value(handle));
    cache_->Release(handle);
    return object;
  }

  void Insert(uint64_t number, Pointer object, size_t bytes) {
    static const rocksdb::Cache::CacheItemHelper kHelper(
        rocksdb::CacheEntryRole::kMisc,
        [](void* held, rocksdb::MemoryAllocator*) { delete static_cast<Pointer*>(held); });
    // Without a strict limit on its capacity, the cache always takes ownership.
    cache_->Insert(CacheKey{{owner_, number}}, new Pointer(std::move(object)), &kHelper, bytes)
        .PermitUncheckedError();
  }

  void Erase(uint64_t number) { cache_->Erase(CacheKey{{owner_, number}}); }

  size_t capacity() const { return cache_->GetCapacity(); }

 private:
  // Longer than RocksDB's own keys, so that it equals none.
  struct CacheKey {
    std::array<uint64_t, 3> parts;
    // NOLINTNEXTLINE(google-explicit-constructor)
    operator rocksdb::Slice() const { return {reinterpret_cast<const char*>(this), sizeof(parts)}; }
  };

  const std::shared_ptr<rocksdb::Cache> cache_;
  const uint64_t owner_;
};

}  // namespace embank
