#include "storage/fault_recovery.h"

#include <utility>

#include "base/system/log.h"

namespace embank {

FaultRecovery::FaultRecovery(const Database& database,
                             std::function<void(const std::string&)> observer)
    : database_(database), observer_(std::move(observer)), thread_([this] {
        do {
          Report();
          database_.Recover();
          Report();
        } while (!stop_.WaitForNotificationWithTimeout(absl::Milliseconds(500)));
      }) {}

void FaultRecovery::Report() {
  const std::string problem = database_.Problem();
  if (problem == std::exchange(problem_, problem)) return;
  if (problem.empty()) {
    LogInfo("the store works again");
  } else {
    LogWarning(problem);
  }
  if (observer_) observer_(problem);
}

}  // namespace embank
