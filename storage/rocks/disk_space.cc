#include "storage/rocks/disk_space.h"

#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <limits>
#include <string>
#include <system_error>
#include <utility>

#include "absl/time/clock.h"
#include "base/status.h"
#include "storage/rocks/database.h"

namespace embank {
namespace {

constexpr int64_t kKiB = 1 << 10;
constexpr int64_t kMiB = 1 << 20;

// For the catalog, the manifest and the other small files.
constexpr int64_t kMargin = kMiB;
constexpr std::string_view kReserveFile = "reserve";

}  // namespace

absl::Status DiskIsFull() {
  return absl::ResourceExhaustedError(
      "the store's disk is full. Writing goes on by itself once there is room, which `embank rm` "
      "can make.");
}

int64_t DiskSpace::Free() const {
  constexpr uint64_t kUnknown = std::numeric_limits<int64_t>::max();
  const fs::path folder = database_.folder().database();
  struct statvfs disk{};
  uint64_t free = 0;
  // Some file systems claim to have no blocks at all.
  const bool is_known = statvfs(folder.c_str(), &disk) == 0 && disk.f_blocks > 0 &&
                        Disk()->GetFreeSpace(folder, {}, &free, nullptr).ok();
  return static_cast<int64_t>(is_known ? std::min(free, kUnknown) : kUnknown);
}

int64_t DiskSpace::FreeAfterFlush() const {
  // A small record takes a little more on disk than in memory.
  const auto unwritten = static_cast<int64_t>(database_.BytesInWriteBuffers());
  return Free() - unwritten - (unwritten / 8);
}

absl::Status DiskSpace::Admit(size_t record_bytes) {
  EMBANK_RETURN_IF_ERROR(Check());
  const auto needed = static_cast<int64_t>(2 * record_bytes);  // The log has it too, for a while.
  const absl::MutexLock lock(mutex_);
  if (needed > credit_ || absl::Now() > credit_expires_) {
    EMBANK_RETURN_IF_ERROR(database_.CheckInPlace());  // Too slow to ask for every record.
    // A flush that is under way has its bytes counted twice, so its end must be awaited.
    uint64_t flushes = 0;
    database_.rocks().GetIntProperty(rocksdb::DB::Properties::kNumRunningFlushes, &flushes);
    credit_ = FreeAfterFlush() - kMargin;
    const bool can_empty_log = credit_ > -kMargin && database_.BytesInWriteBuffers() > 256 * kKiB;
    if (needed > credit_ && (can_empty_log || flushes > 0)) {
      EMBANK_RETURN_IF_ERROR(database_.Flush());
      credit_ = FreeAfterFlush() - kMargin;
    }
    credit_expires_ = absl::Now() + absl::Milliseconds(10);
  }
  if (needed > credit_) {
    awaited_bytes_ = kMargin + std::clamp(needed, kMiB, 16 * kMiB);
    return DiskIsFull();
  }
  credit_ -= needed;
  return absl::OkStatus();
}

absl::Status DiskSpace::Check() const {
  const int64_t awaited = awaited_bytes_;
  if (awaited == 0) return absl::OkStatus();
  if (FreeAfterFlush() < awaited) return DiskIsFull();
  awaited_bytes_ = 0;
  return absl::OkStatus();
}

int64_t DiskSpace::BorrowForRemoval(int64_t bytes) {
  if (FreeAfterFlush() - kMargin < bytes) ReleaseReserve();
  return std::max<int64_t>(bytes + (64 * kKiB) - FreeAfterFlush(), 0);
}

bool DiskSpace::CanFlush() const { return FreeAfterFlush() > 0; }

void DiskSpace::ReleaseReserve() {
  const absl::MutexLock lock(reserve_mutex_);
  const StoreFolder& folder = database_.folder();
  if (folder.HoldsItsFiles()) unlink((folder.held() / kReserveFile).c_str());
  reserved_ = 0;
}

bool DiskSpace::MakeRoomToOpen() {
  ReleaseReserve();
  if (Free() >= kMargin / 2) return true;
  // There was no reserve. Nothing reads RocksDB's diagnostics and its notes of its options.
  std::error_code error;
  for (fs::directory_iterator it(database_.folder().database(), error), end; !error && it != end;
       it.increment(error)) {
    const std::string name = it->path().filename();
    if (name.starts_with("LOG") || name.starts_with("OPTIONS-")) unlink(it->path().c_str());
  }
  return false;
}

void DiskSpace::RefillReserve(bool is_closing) {
  // Opening writes the options of each view twice, and the list of all files.
  const uint64_t wanted = kMiB + (database_.CountFamilies() * 32 * kKiB);
  const absl::MutexLock lock(reserve_mutex_);
  const StoreFolder& folder = database_.folder();
  if (reserved_ >= wanted || !folder.HoldsItsFiles()) return;
  if (!is_closing && std::cmp_less(Free(), wanted - reserved_ + kMargin)) return;
  const absl::StatusOr<Fd> file = OpenFile(folder.held() / kReserveFile, O_RDWR | O_CREAT, 0600);
  for (uint64_t step = wanted - reserved_; file.ok() && reserved_ < wanted && step >= 4 * kKiB;) {
    step = std::min(step, wanted - reserved_);
    if (std::cmp_less_equal(step, Free()) &&
        posix_fallocate(file->get(), static_cast<off_t>(reserved_), static_cast<off_t>(step)) ==
            0) {
      reserved_ += step;
    } else if (is_closing) {
      step /= 2;
    } else {
      return;
    }
  }
}

}  // namespace embank
