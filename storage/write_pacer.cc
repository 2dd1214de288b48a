#include "storage/write_pacer.h"

#include <utility>

namespace embank {

WritePacer::WritePacer(const Database& database)
    : database_(database), thread_([this] {
        while (!stop_.WaitForNotificationWithTimeout(kInterval)) Persist();
      }) {}

WritePacer::~WritePacer() { stop_.Notify(); }

bool WritePacer::ShouldLog(size_t bytes) {
  constexpr size_t kLoggedPerInterval = size_t{32} << 20;
  const absl::MutexLock lock(mutex_);
  offered_bytes_ += bytes;
  return offered_bytes_ <= kLoggedPerInterval;
}

void WritePacer::Wrote(Family& family, size_t records, bool logged) {
  // A buffer that suits large records would take a million small ones to fill.
  constexpr uint64_t kWritesPerFlush = 1 << 15;
  const uint64_t writes = family.writes += records;
  if (writes % kWritesPerFlush < records) StartFlush(family);
  const absl::MutexLock lock(mutex_);
  if (logged) {
    log_is_dirty_ = true;
  } else {
    unlogged_.insert(family.view);
  }
}

void WritePacer::StartFlush(const Family& family) const {
  rocksdb::FlushOptions options;
  options.wait = false;
  options.allow_write_stall = true;
  database_.rocks().Flush(options, family.handle.get()).PermitUncheckedError();
}

void WritePacer::Persist() {
  absl::ReleasableMutexLock lock(mutex_);
  const bool sync = std::exchange(log_is_dirty_, false);
  const absl::flat_hash_set<Key> views = std::exchange(unlogged_, {});
  const bool is_quiet = std::exchange(offered_bytes_, 0) == 0;
  lock.Release();

  for (const Key& view : views) {
    if (const FamilyPtr family = database_.FindFamily(view)) StartFlush(*family);
  }
  for (const FamilyPtr& family : database_.Families()) {
    if (family->index->TakeWishToFlush(is_quiet)) StartFlush(*family);
  }
  if (sync) database_.FromWrite(database_.rocks().SyncWAL()).IgnoreError();
}

}  // namespace embank
