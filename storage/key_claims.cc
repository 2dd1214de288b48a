#include "storage/key_claims.h"

#include <algorithm>

#include "absl/hash/hash.h"

namespace embank {

void KeyClaims::Claim(std::span<const EntryKey> keys) {
  const auto is_claimed = [this](const EntryKey& key)
                              ABSL_SHARED_LOCKS_REQUIRED(mutex_) { return claimed_.contains(key); };
  const auto are_free = [&] { return std::ranges::none_of(keys, is_claimed); };
  const absl::MutexLock lock(mutex_, absl::Condition(&are_free));
  claimed_.insert(keys.begin(), keys.end());
}

void KeyClaims::Release(std::span<const EntryKey> keys) {
  const absl::MutexLock lock(mutex_);
  const uint64_t now = ++now_;
  for (const EntryKey& key : keys) {
    written_at_[absl::HashOf(key) % written_at_.size()].store(now, std::memory_order_release);
    claimed_.erase(key);
  }
}

void KeyClaims::NoteAllWritten() {
  const absl::MutexLock lock(mutex_);
  all_written_at_ = ++now_;
}

bool KeyClaims::MayBeWrittenSince(const EntryKey& key, uint64_t moment) const {
  return all_written_at_ > moment || written_at_[absl::HashOf(key) % written_at_.size()] > moment;
}

}  // namespace embank
