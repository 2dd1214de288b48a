#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <span>

#include "absl/base/thread_annotations.h"
#include "absl/container/flat_hash_set.h"
#include "absl/synchronization/mutex.h"
#include "base/hash.h"

namespace embank {

// Lets one writer at a time have an entry's key, and remembers roughly when each key was last
// written. So a key that was found missing seldom has to be looked up again. Thread-safe.
class KeyClaims {
 public:
  // Waits until it can have all of them.
  void Claim(std::span<const EntryKey> keys);
  void Release(std::span<const EntryKey> keys);
  // For a writer that has kept all others out by another lock.
  void NoteAllWritten();

  // Never 0.
  uint64_t Now() const { return now_; }
  bool MayBeWrittenSince(const EntryKey& key, uint64_t moment) const;

 private:
  absl::Mutex mutex_;
  absl::flat_hash_set<EntryKey> claimed_ ABSL_GUARDED_BY(mutex_);
  std::atomic<uint64_t> now_ = 1;
  std::atomic<uint64_t> all_written_at_ = 1;
  std::array<std::atomic<uint64_t>, 1 << 17> written_at_{};  // By a hash of the key.
};

}  // namespace embank
