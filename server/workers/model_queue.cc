#include "server/workers/model_queue.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "absl/time/clock.h"
#include "proto/convert.h"
#include "proto/worker_convert.h"
#include "server/core/byte_budget.h"

namespace embank {
namespace {

// A job that has seen two workers die goes alone, and fails if a third dies too.
constexpr int kLossesBeforeAlone = 2;
// If that was another device's, which other models may share, it gets these further tries.
constexpr int kTriesInCompany = 2;
constexpr int kLossesBeforeGivingUp = 5;
// Then it is the worker's fault after all.
constexpr int kCulpritsBeforeGivingUp = 8;
constexpr absl::Duration kFirstPause = absl::Milliseconds(50);
constexpr int kMostDoublings = 7;
constexpr absl::Duration kGivenUpFor = absl::Seconds(30);
// Small, so that the worker computes the first jobs while it tokenizes the next.
constexpr size_t kRequestBytes = 16 << 10;

}  // namespace

void ModelQueue::Submit(ModelPtr model, std::vector<Job> jobs) {
  const absl::MutexLock lock(mutex_);
  // Of two names for one model, one may be a mere memory that can't be run.
  if (model_ == nullptr || model->python || !model_->python) model_ = std::move(model);
  // The jobs of cancelled calls no longer count against any budget, so they must not pile up.
  std::erase_if(waiting_, [](const Pending& pending) { return pending.job.abandon_if_unwanted(); });
  for (Job& job : jobs) waiting_.push_back({.job = std::move(job)});
}

size_t ModelQueue::Size() const {
  const absl::MutexLock lock(mutex_);
  size_t size = waiting_.size();
  for (const Share& share : shares_) size += share.sent.size();
  return size;
}

void ModelQueue::Stop() {
  const absl::MutexLock lock(mutex_);
  is_stopped_ = true;
}

bool ModelQueue::IsStopped() const {
  const absl::MutexLock lock(mutex_);
  return is_stopped_;
}

bool ModelQueue::HasRoomForNext(const Share& share) const {
  if (waiting_.empty() || !share.credit) return false;
  if (share.sent.empty()) return true;
  return share.sent_bytes < *share.credit && waiting_.front().workers_lost < kLossesBeforeAlone &&
         share.sent.begin()->second.workers_lost < kLossesBeforeAlone;
}

bool ModelQueue::GetsNext(const Share& share) const {
  const auto has_less = [&](const Share& other) ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return other.sent_bytes < share.sent_bytes && HasRoomForNext(other);
  };
  return HasRoomForNext(share) && std::ranges::none_of(shares_, has_less);
}

std::optional<ModelQueue::Wanted> ModelQueue::AwaitJobs(size_t device) {
  const auto has_room = [this](const Share& share)
                            ABSL_SHARED_LOCKS_REQUIRED(mutex_) { return HasRoomForNext(share); };
  const auto ready = [&]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    const bool is_needed = shares_[device].retry_at || std::ranges::none_of(shares_, has_room);
    return is_stopped_ || (!waiting_.empty() && is_needed);
  };
  const auto is_recalled = [&]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return is_stopped_ || !shares_[device].retry_at;
  };
  const absl::MutexLock lock(mutex_);
  mutex_.AwaitWithDeadline(absl::Condition(&is_stopped_), shares_[device].paused_until);
  mutex_.AwaitWithDeadline(absl::Condition(&is_recalled),
                           shares_[device].retry_at.value_or(absl::InfinitePast()));
  mutex_.Await(absl::Condition(&ready));
  if (is_stopped_) return std::nullopt;
  const Pending& next = waiting_.front();
  const bool is_alone = !model_->python && next.workers_lost >= kLossesBeforeAlone;
  shares_[device].has_own_worker = is_alone || model_->python;
  return Wanted{model_, next.job.views.front().precision, is_alone};
}

void ModelQueue::Open(size_t device, size_t credit_bytes) {
  const absl::MutexLock lock(mutex_);
  shares_[device].credit = credit_bytes;
  shares_[device].retry_at.reset();
}

bool ModelQueue::Close(size_t device) {
  const absl::MutexLock lock(mutex_);
  return std::exchange(shares_[device].credit, std::nullopt).has_value();
}

std::optional<worker::v1::EncodeRequest> ModelQueue::Take(
    size_t device, absl::FunctionRef<bool(std::optional<absl::Duration>)> should_end) {
  const absl::MutexLock lock(mutex_);
  Share& share = shares_[device];
  const auto has_ended = [&]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return is_stopped_ || !share.credit;
  };
  const auto can_act = [&]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return has_ended() || GetsNext(share);
  };
  for (absl::Time busy_at = absl::Now(); !has_ended();) {
    const bool is_idle = waiting_.empty() && share.sent.empty();
    if (!is_idle) busy_at = absl::Now();
    if (should_end(is_idle ? std::optional(absl::Now() - busy_at) : std::nullopt)) break;
    if (GetsNext(share)) return Send(share);
    mutex_.AwaitWithTimeout(absl::Condition(&can_act), kCancelCheckInterval);
  }
  return std::nullopt;
}

worker::v1::EncodeRequest ModelQueue::Send(Share& share) {
  worker::v1::EncodeRequest request;
  // The other devices that are loaded get their part of a short queue.
  const size_t streams =
      std::ranges::count_if(shares_, [](const Share& each) { return each.credit.has_value(); });
  const size_t most_jobs = (waiting_.size() + streams - 1) / streams;
  for (size_t bytes = 0; bytes < kRequestBytes && std::cmp_less(request.jobs_size(), most_jobs) &&
                         HasRoomForNext(share);
       waiting_.pop_front()) {
    Pending& pending = waiting_.front();
    if (pending.job.abandon_if_unwanted()) continue;
    worker::v1::Job& message = *request.add_jobs();
    message.set_id(next_id_++);
    *message.mutable_input() = ToProto(pending.job.input);
    for (const View& view : pending.job.views) *message.add_views() = ToProto(view);
    pending.bytes = message.ByteSizeLong();
    bytes += pending.bytes;
    share.sent_bytes += pending.bytes;
    share.sent.emplace(message.id(), std::move(pending));
  }
  return request;
}

std::optional<Job> ModelQueue::Claim(size_t device, uint64_t id) {
  const absl::MutexLock lock(mutex_);
  Share& share = shares_[device];
  auto sent = share.sent.extract(id);
  if (sent.empty()) return std::nullopt;
  share.sent_bytes -= sent.mapped().bytes;
  share.losses_in_a_row = share.culprits_in_a_row = 0;
  return std::move(sent.mapped().job);
}

bool ModelQueue::HasUnanswered(size_t device) const {
  const absl::MutexLock lock(mutex_);
  return !shares_[device].sent.empty();
}

bool ModelQueue::OwesAnswer(size_t device) const {
  const absl::MutexLock lock(mutex_);
  return !shares_[device].sent.empty() || !shares_[device].credit;
}

ModelQueue::Recovery ModelQueue::Recover(size_t device, const absl::Status& failure) {
  const absl::MutexLock lock(mutex_);
  Share& share = shares_[device];
  std::vector<Job> failed;
  const int most_losses = kLossesBeforeAlone + (share.has_own_worker ? 0 : kTriesInCompany);
  for (auto& [id, pending] : std::views::reverse(share.sent)) {
    if (++pending.workers_lost > most_losses) {
      failed.push_back(std::move(pending.job));
    } else {
      waiting_.push_front(std::move(pending));
    }
  }
  share.sent.clear();
  share.sent_bytes = 0;
  const bool is_lost = absl::IsUnavailable(failure);
  if (is_lost) {
    share.culprits_in_a_row += failed.empty() ? 0 : 1;
    share.losses_in_a_row = failed.empty() ? share.losses_in_a_row + 1 : 0;
    share.paused_until =
        absl::Now() + kFirstPause * (1 << std::min(share.losses_in_a_row, kMostDoublings));
    if (share.losses_in_a_row < kLossesBeforeGivingUp &&
        share.culprits_in_a_row < kCulpritsBeforeGivingUp)
      return {.failed = std::move(failed)};
  }
  share.culprits_in_a_row = 0;
  share.retry_at = absl::Now() + kGivenUpFor;
  const auto is_given_up = [](const Share& each) { return each.retry_at.has_value(); };
  if (!is_stopped_ && !std::ranges::all_of(shares_, is_given_up))
    return {.failed = std::move(failed), .is_unhealthy = true};

  for (Pending& pending : waiting_) failed.push_back(std::move(pending.job));
  waiting_.clear();
  // The next miss tries them all again.
  for (Share& each : shares_) each.retry_at.reset();
  return {.failed = std::move(failed), .is_unhealthy = is_lost};
}

}  // namespace embank
