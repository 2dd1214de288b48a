#pragma once

#include <rocksdb/listener.h>

#include <atomic>
#include <cstdint>
#include <set>
#include <string>

#include "absl/base/thread_annotations.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"

namespace embank {

// Keeps what goes wrong in RocksDB's own threads from being final. Left alone, it would take no
// more writes until it is reopened, after a full quota or one damaged table. Thread-safe.
class DiskFaults final : public rocksdb::EventListener {
 public:
  void NoteFailedWrite(const rocksdb::Status& error);
  // Fails from a failed write until Recover succeeds.
  absl::Status CheckWritable() const;
  // If writing has failed, calls `resume`, which returns whether it works again.
  void Recover(absl::FunctionRef<bool()> resume);

  bool has_damaged_tables() const { return has_damaged_tables_; }
  void set_has_damaged_tables(bool has) { has_damaged_tables_ = has; }
  // The names of the families whose compactions have met damage since the last call.
  std::set<std::string> TakeUncompactable();

  void OnBackgroundError(rocksdb::BackgroundErrorReason reason, rocksdb::Status* error) override;
  void OnErrorRecoveryBegin(rocksdb::BackgroundErrorReason reason, rocksdb::Status error,
                            bool* recovers_by_itself) override;
  void OnCompactionCompleted(rocksdb::DB* db, const rocksdb::CompactionJobInfo& job) override;

 private:
  absl::Mutex recovery_mutex_;  // RocksDB would refuse a second attempt, not wait for the first.
  mutable absl::Mutex mutex_;
  absl::Status failure_ ABSL_GUARDED_BY(mutex_);
  uint64_t failures_ ABSL_GUARDED_BY(mutex_) = 0;
  std::set<std::string> uncompactable_ ABSL_GUARDED_BY(mutex_);
  std::atomic<bool> has_damaged_tables_ = false;
};

}  // namespace embank
