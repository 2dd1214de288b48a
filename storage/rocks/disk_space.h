#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "absl/base/thread_annotations.h"
#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"

namespace embank {

class Database;

absl::Status DiskIsFull();

// Keeps a full disk from trapping a store. It admits no record that the disk could not take when
// the write buffers are flushed. And it keeps a reserve: a file whose space lets the store be
// opened, and a view be removed, after something else has filled the disk. Thread-safe.
class DiskSpace {
 public:
  explicit DiskSpace(const Database& database) : database_(database) {}

  absl::Status Admit(size_t record_bytes);
  // Fails from a refusal until there is room again.
  absl::Status Check() const;

  // For work that gives space back. It takes the reserve if need be, and returns what still lacks.
  int64_t BorrowForRemoval(int64_t bytes);
  // What would be free once the write buffers are flushed.
  int64_t FreeAfterFlush() const;

  // Whether the write buffers could be flushed now.
  bool CanFlush() const;

  // Returns whether that has left room to spare.
  bool MakeRoomToOpen();
  void ReleaseReserve();
  // While the store is open, only if that leaves room to work in. At its close, as much as fits.
  void RefillReserve(bool is_closing);

 private:
  int64_t Free() const;

  const Database& database_;
  absl::Mutex mutex_;
  int64_t credit_ ABSL_GUARDED_BY(mutex_) = 0;  // May be written before the disk is asked again.
  absl::Time credit_expires_ ABSL_GUARDED_BY(mutex_);
  mutable std::atomic<int64_t> awaited_bytes_ = 0;  // 0 unless a record has been refused.
  absl::Mutex reserve_mutex_;
  uint64_t reserved_ ABSL_GUARDED_BY(reserve_mutex_) = 0;
};

}  // namespace embank
