#pragma once

#include <functional>
#include <string>
#include <thread>

#include "absl/synchronization/notification.h"
#include "storage/rocks/database.h"

namespace embank {

// Has a database recover from faults of its disk, and tells when its problem changes.
class FaultRecovery {
 public:
  // `observer` may be null. It is called on another thread.
  FaultRecovery(const Database& database, std::function<void(const std::string& problem)> observer);
  ~FaultRecovery() { stop_.Notify(); }

 private:
  void Report();

  const Database& database_;
  const std::function<void(const std::string&)> observer_;
  std::string problem_;
  absl::Notification stop_;
  std::jthread thread_;
};

}  // namespace embank
