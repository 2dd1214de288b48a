#pragma once

#include <cstddef>
#include <thread>

#include "absl/base/thread_annotations.h"
#include "absl/container/flat_hash_set.h"
#include "absl/synchronization/mutex.h"
#include "absl/synchronization/notification.h"
#include "absl/time/time.h"
#include "storage/rocks/database.h"

namespace embank {

// Decides which writes go through RocksDB's log, and gets all of them to disk within seconds.
//
// A trickle of writes is logged, because flushing it often would leave many tiny files. A flood is
// not, because the log would double it, and it fills whole files at once anyway. The trickle is
// flushed too once it is read often, since blob files are faster to read than write buffers. The
// database itself learns of what fails. Thread-safe.
class WritePacer {
 public:
  static constexpr absl::Duration kInterval = absl::Seconds(2);

  explicit WritePacer(const Database& database);
  ~WritePacer();

  bool ShouldLog(size_t bytes);
  // Call it after each write.
  void Wrote(Family& family, size_t records, bool logged);

 private:
  void StartFlush(const Family& family) const;
  void Persist();

  const Database& database_;
  absl::Mutex mutex_;
  size_t offered_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  bool log_is_dirty_ ABSL_GUARDED_BY(mutex_) = false;
  absl::flat_hash_set<Key> unlogged_ ABSL_GUARDED_BY(mutex_);
  absl::Notification stop_;
  std::jthread thread_;
};

}  // namespace embank
