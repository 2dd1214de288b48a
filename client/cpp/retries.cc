#include "client/cpp/retries.h"

#include <algorithm>
#include <random>

#include "absl/strings/str_cat.h"

namespace embank {
namespace {

constexpr absl::Duration kLongestPauseIfBusy = absl::Seconds(1);
constexpr absl::Duration kLongestPauseIfAway = absl::Milliseconds(250);
constexpr absl::Duration kLastingAttempt = absl::Seconds(1);
constexpr size_t kMostDaemonsLost = 5;

}  // namespace

absl::Status Retries::AfterBusy(const absl::Status& refusal) {
  give_up_.reset();
  refusal_ = refusal;
  if (clock_.TimeNow() + pause_ >= deadline_) return StayedBusy();
  Sleep(kLongestPauseIfBusy);
  return absl::OkStatus();
}

void Retries::NoteLoss(const std::string& instance, absl::Duration attempt) {
  // A daemon that answers a dial and drops each call at once has not come back.
  if (lost_.insert(instance).second || attempt > kLastingAttempt) give_up_.reset();
}

absl::Status Retries::AfterUnavailable(const absl::Status& cause, std::string_view address,
                                       std::string_view advice) {
  if (lost_.size() >= kMostDaemonsLost) {
    return absl::UnavailableError(absl::StrCat(
        "the daemon at ", address, " went away ", lost_.size(),
        " times during one call, which may be what ends it. See its log, and whether it has enough "
        "memory. (",
        cause.message(), ")"));
  }
  refusal_ = absl::OkStatus();
  const absl::Time now = clock_.TimeNow();
  if (!give_up_) give_up_ = std::min(deadline_, now + connect_timeout_);
  if (now >= *give_up_) {
    return absl::UnavailableError(absl::StrCat("no embank daemon answers at ", address,
                                               ". Start one with `embank serve`.", advice, " (",
                                               cause.message(), ")"));
  }
  Sleep(kLongestPauseIfAway);
  return absl::OkStatus();
}

absl::Status Retries::Explain(const absl::Status& failure) const {
  return absl::IsDeadlineExceeded(failure) && !refusal_.ok() ? StayedBusy() : failure;
}

absl::Status Retries::StayedBusy() const {
  return absl::DeadlineExceededError(absl::StrCat(
      "the call ran out of time, after the daemon had put it off (", refusal_.message(), ")"));
}

void Retries::Sleep(absl::Duration longest) {
  // At random, so that clients that were refused together don't come back together.
  std::random_device random;
  clock_.Sleep(std::min(pause_, longest) * std::uniform_real_distribution(0.5, 1.0)(random));
  pause_ = std::min(2 * pause_, longest);
}

}  // namespace embank
