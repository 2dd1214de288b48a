#include "storage/write_pacer.h"

#include <rocksdb/db.h>

#include <utility>
#include <vector>

#include "base/log.h"

namespace embank {

WritePacer::WritePacer(rocksdb::DB* database)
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

void WritePacer::Wrote(rocksdb::ColumnFamilyHandle* family, bool logged) {
  const absl::MutexLock lock(mutex_);
  if (logged) {
    log_is_dirty_ = true;
  } else {
    unlogged_.insert(family);
  }
}

void WritePacer::Persist() {
  absl::ReleasableMutexLock lock(mutex_);
  const bool sync = std::exchange(log_is_dirty_, false);
  const std::vector families(unlogged_.begin(), unlogged_.end());
  unlogged_.clear();
  offered_bytes_ = 0;
  lock.Release();

  rocksdb::Status status;
  if (!families.empty()) {
    rocksdb::FlushOptions options;
    options.wait = false;
    options.allow_write_stall = true;
    status = database_->Flush(options, families);
  }
  if (sync && status.ok()) status = database_->SyncWAL();
  if (!status.ok()) LogWarning("cannot write the store to disk: ", status.ToString());
}

}  // namespace embank
