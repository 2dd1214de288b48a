#pragma once

#include <optional>
#include <set>
#include <string>

#include "absl/status/status.h"
#include "absl/time/clock_interface.h"
#include "absl/time/time.h"

namespace embank {

// Decides when one call is made again. docs/reference.md has the rules, which the Python client
// shares. Each After method returns OK when it is time to try again, or else the call's error.
class Retries {
 public:
  Retries(absl::Time deadline, absl::Duration connect_timeout,
          absl::Clock& clock = absl::Clock::GetRealClock())
      : deadline_(deadline), connect_timeout_(connect_timeout), clock_(clock) {}

  absl::Status AfterBusy(const absl::Status& refusal);

  // The attempt had reached that run of a daemon, and was cut off.
  void NoteLoss(const std::string& instance, absl::Duration attempt);

  // `advice` is for the case that no daemon answers.
  absl::Status AfterUnavailable(const absl::Status& cause, std::string_view address,
                                std::string_view advice);

  // The call's error, for an attempt that has failed in any other way.
  absl::Status Explain(const absl::Status& failure) const;

 private:
  absl::Status StayedBusy() const;
  void Sleep(absl::Duration longest);

  const absl::Time deadline_;
  const absl::Duration connect_timeout_;
  absl::Clock& clock_;
  std::optional<absl::Time> give_up_;
  std::set<std::string> lost_;
  absl::Duration pause_ = absl::Milliseconds(5);
  absl::Status refusal_;  // Of the last attempt, if the daemon was busy.
};

}  // namespace embank
