#include "storage/rocks/disk_faults.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "storage/rocks/disk_space.h"
#include "storage/rocks/status.h"

namespace embank {
namespace {

absl::Status Explain(const rocksdb::Status& error) {
  EMBANK_RETURN_IF_ERROR(CheckDescriptors(error));
  if (error.IsNoSpace()) return DiskIsFull();
  return absl::InternalError(
      absl::StrCat("the store's disk takes no writes (", FromRocksDb(error).message(), "). ",
                   error.IsIOError() ? "Writing goes on by itself once it does."
                                     : "Open the store again, and run `embank verify`."));
}

}  // namespace

void DiskFaults::NoteFailedWrite(const rocksdb::Status& error) {
  const absl::MutexLock lock(mutex_);
  ++failures_;
  failure_.Update(Explain(error));
}

absl::Status DiskFaults::CheckWritable() const {
  const absl::ReaderMutexLock lock(mutex_);
  return failure_;
}

void DiskFaults::Recover(absl::FunctionRef<bool()> resume) {
  const absl::MutexLock one_at_a_time(recovery_mutex_);
  absl::ReleasableMutexLock before(mutex_);
  if (failure_.ok()) return;
  const uint64_t failures = failures_;
  before.Release();
  if (!resume()) return;
  const absl::MutexLock after(mutex_);
  if (failures_ == failures) failure_ = absl::OkStatus();
}

std::set<std::string> DiskFaults::TakeUncompactable() {
  const absl::MutexLock lock(mutex_);
  return std::exchange(uncompactable_, {});
}

void DiskFaults::OnBackgroundError(rocksdb::BackgroundErrorReason reason, rocksdb::Status* error) {
  if (reason == rocksdb::BackgroundErrorReason::kCompaction && IsDamage(*error)) {
    *error = rocksdb::Status::OK();
    return;
  }
  // The worst that DB::Resume recovers from. It writes a new log and manifest.
  if (error->IsIOError()) *error = {*error, rocksdb::Status::kHardError};
  NoteFailedWrite(*error);
}

void DiskFaults::OnErrorRecoveryBegin(rocksdb::BackgroundErrorReason /*reason*/,
                                      rocksdb::Status /*error*/, bool* recovers_by_itself) {
  *recovers_by_itself = false;
}

void DiskFaults::OnCompactionCompleted(rocksdb::DB* /*db*/, const rocksdb::CompactionJobInfo& job) {
  if (!IsDamage(job.status)) return;
  has_damaged_tables_ = true;
  const absl::MutexLock lock(mutex_);
  uncompactable_.insert(job.cf_name);
}

}  // namespace embank
