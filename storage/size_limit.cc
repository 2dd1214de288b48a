#include "storage/size_limit.h"

#include "base/status.h"
#include "base/text.h"
#include "storage/rocks/database.h"

namespace embank {

absl::Status SizeLimit::WriteIfRoom(size_t records, size_t bytes,
                                    absl::FunctionRef<absl::Status()> write) {
  if (max_bytes_ == 0) return write();
  constexpr size_t kMostBesideARecord = 96;
  constexpr size_t kMostBesideAFlush = 2 << 10;  // The ends of its table and its blob file.
  // Measuring takes a flush, which itself takes room. This close, it is not worth another.
  const uint64_t margin = max_bytes_ / 64;
  const uint64_t needed = bytes + (records * kMostBesideARecord);
  const absl::MutexLock lock(mutex_);
  if (!is_full_ && (!most_used_ || *most_used_ + needed > max_bytes_)) {
    EMBANK_RETURN_IF_ERROR(database_.Flush());
    most_used_ = database_.BytesOfAll() + kMostBesideAFlush;
    is_full_ = *most_used_ + margin > max_bytes_;
  }
  if (is_full_ || *most_used_ + needed > max_bytes_) return Refusal();
  *most_used_ += needed;
  return write();
}

absl::Status SizeLimit::Check() const { return is_full_ ? Refusal() : absl::OkStatus(); }

absl::Status SizeLimit::Refusal() const {
  return absl::ResourceExhaustedError(absl::StrCat("the store has reached its --max-store-size of ",
                                                   FormatBytes(max_bytes_),
                                                   ". Raise that, or make room with `embank rm`."));
}

void SizeLimit::Reset() {
  const absl::MutexLock lock(mutex_);
  most_used_.reset();
  is_full_ = false;
}

}  // namespace embank
