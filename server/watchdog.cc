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

class Watchdog::Ticker {
 public:
  static Ticker& Instance() {
    static Ticker ticker;
    return ticker;
  }

  ~Ticker() { stop_.Notify(); }

  void Add(Watchdog* watchdog) {
    const absl::MutexLock lock(mutex_);
    watchdogs_.insert(watchdog);
  }

  void Remove(Watchdog* watchdog) {
    const absl::MutexLock lock(mutex_);
    watchdogs_.erase(watchdog);
  }

 private:
  void Run() {
    while (!stop_.WaitForNotificationWithTimeout(kTick)) {
      const absl::MutexLock lock(mutex_);
      for (Watchdog* watchdog : watchdogs_) watchdog->Tick();
    }
  }

  absl::Mutex mutex_;
  absl::flat_hash_set<Watchdog*> watchdogs_ ABSL_GUARDED_BY(mutex_);
  absl::Notification stop_;
  std::jthread thread_{[this] { Run(); }};
};

Watchdog::Watchdog(absl::Duration timeout, std::function<void()> on_timeout,
                   std::function<bool()> is_waiting)
    : timeout_(timeout), on_timeout_(std::move(on_timeout)), is_waiting_(std::move(is_waiting)) {
  Ticker::Instance().Add(this);
}

Watchdog::~Watchdog() { Ticker::Instance().Remove(this); }

void Watchdog::Tick() {
  if (is_waiting_ && !is_waiting_()) {
    Reset();
  } else if (ticks_++ * kTick >= timeout_ && !has_expired_.exchange(true)) {
    on_timeout_();
  }
}

}  // namespace embank
