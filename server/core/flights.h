#pragma once

#include <memory>
#include <span>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/synchronization/notification.h"
#include "base/entry.h"
#include "base/hash.h"

namespace embank {

// The one computation of an entry that everyone who misses it waits for.
struct Flight {
  absl::Notification done;
  absl::StatusOr<Entry> entry;  // Set before `done`.
};

// The entries that are being computed, each once ("single flight"). A caller wants one for as long
// as it holds the pointer. Thread-safe.
class Flights {
 public:
  struct Joined {
    std::shared_ptr<const Flight> flight;
    bool is_new = false;  // Then the caller must see to it that it is completed or abandoned.
  };

  struct Ended {
    EntryKey key;
    absl::StatusOr<Entry> entry;
  };

  std::vector<Joined> Join(std::span<const EntryKey> keys);

  void Complete(std::vector<Ended> ended);

  // Drops all of these flights if nobody wants any of them.
  bool AbandonIfUnwanted(std::span<const EntryKey> keys);

 private:
  absl::Mutex mutex_;
  absl::flat_hash_map<EntryKey, std::weak_ptr<Flight>> flights_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace embank
