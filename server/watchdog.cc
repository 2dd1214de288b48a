#include "server/watchdog.h"

#include <thread>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/synchronization/mutex.h"
#include "absl/synchronization/notification.h"

namespace embank {
namespace {

constexpr absl::Duration kTick = absl::Milliseconds(200);

}  // namespace

class Watchdog::Pack {
 public:
  static Pack& Instance() {
    static Pack pack;
    return pack;
  }

  ~Pack() { stop_.Notify(); }

  void Add(Watchdog* dog) {
    const absl::MutexLock lock(mutex_);
    dogs_.insert(dog);
  }

  void Remove(Watchdog* dog) {
    const absl::MutexLock lock(mutex_);
    dogs_.erase(dog);
  }

 private:
  void Run() {
    while (!stop_.WaitForNotificationWithTimeout(kTick)) {
      const absl::MutexLock lock(mutex_);
      for (Watchdog* dog : dogs_) dog->Tick();
    }
  }

  absl::Mutex mutex_;
  absl::flat_hash_set<Watchdog*> dogs_ ABSL_GUARDED_BY(mutex_);
  absl::Notification stop_;
  std::jthread thread_{[this] { Run(); }};
};

Watchdog::Watchdog(absl::Duration patience, std::function<void()> bark,
                   std::function<bool()> is_waiting)
    : patience_(patience), bark_(std::move(bark)), is_waiting_(std::move(is_waiting)) {
  Pack::Instance().Add(this);
}

Watchdog::~Watchdog() { Pack::Instance().Remove(this); }

void Watchdog::Tick() {
  if (is_waiting_ && !is_waiting_()) {
    Feed();
  } else if (hungry_ticks_++ * kTick >= patience_ && !has_barked_.exchange(true)) {
    bark_();
  }
}

}  // namespace embank
