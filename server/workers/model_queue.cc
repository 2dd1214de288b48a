#include "server/workers/model_queue.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "proto/convert.h"
#include "proto/worker_convert.h"
#include "server/core/semaphore.h"

namespace embank {
namespace {

// A job that has seen two workers die goes alone, and fails if a third dies too.
constexpr int kLossesBeforeIsolation = 2;
// If that was another device's, which other models may share, it gets these further tries.
constexpr int kTriesOnSharedWorker = 2;
constexpr int kLossesBeforeGivingUp = 5;
// Then it is the worker's fault after all.
constexpr int kFailedJobsBeforeGivingUp = 8;
constexpr absl::Duration kFirstPause = absl::Milliseconds(50);
constexpr int kMostDoublings = 7;
constexpr absl::Duration kGivenUpFor = absl::Seconds(30);
// Small, so that the worker computes the first jobs while it tokenizes the next.
constexpr size_t kRequestBytes = 16 << 10;
constexpr absl::Duration kAllowedWork = absl::Milliseconds(100);

}  // namespace

void ModelQueue::Submit(ModelPtr model, std::vector<Job> jobs) {
  const absl::MutexLock lock(mutex_);
  // Of two names for one model, one may be known only from the catalog, without its factory.
  if (model_ == nullptr || model->python || !model_->python) model_ = std::move(model);
  // The jobs of cancelled calls no longer count against any budget, so they must not pile up. The
  // queue at most doubles between two sweeps.
  const auto bytes_of = [](const Job& job) {
    return static_cast<int64_t>(sizeof(Pending) + InputBytes(job.input));
  };
  for (const Job& job : jobs) bytes_until_sweep_ -= bytes_of(job);
  if (bytes_until_sweep_ <= 0) {
    std::erase_if(waiting_, [this](const Pending& pending) {
      return flights_.AbandonIfUnwanted(pending.job.keys);
    });
    bytes_until_sweep_ = 0;
    for (const Pending& pending : waiting_) bytes_until_sweep_ += bytes_of(pending.job);
  }
  for (Job& job : jobs) waiting_.push_back({.job = std::move(job)});
}

size_t ModelQueue::Size() const {
  const absl::MutexLock lock(mutex_);
  size_t size = waiting_.size();
  for (const StreamState& state : streams_) size += state.sent.size();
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

bool ModelQueue::HasRoomForNext(const StreamState& state) const {
  if (waiting_.empty() || !state.credit) return false;
  if (state.sent.empty()) return true;
  return state.sent_bytes < state.Allowance() &&
         waiting_.front().workers_lost < kLossesBeforeIsolation &&
         state.sent.begin()->second.workers_lost < kLossesBeforeIsolation;
}

bool ModelQueue::WantsMessage(const StreamState& state) const {
  // A worker that has its credit can wait until there is room for a full one.
  return HasRoomForNext(state) && (state.sent.empty() || state.sent_bytes < state.credit ||
                                   state.sent_bytes + kRequestBytes <= state.Allowance());
}

bool ModelQueue::GetsNext(const StreamState& state) const {
  const auto has_less = [&](const StreamState& other) ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return other.sent_bytes < state.sent_bytes && WantsMessage(other);
  };
  return WantsMessage(state) && std::ranges::none_of(streams_, has_less);
}

std::optional<ModelQueue::LoadRequest> ModelQueue::AwaitJobs(size_t stream) {
  const auto has_room = [this](const StreamState& state)
                            ABSL_SHARED_LOCKS_REQUIRED(mutex_) { return WantsMessage(state); };
  const auto ready = [&]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    const bool is_needed = streams_[stream].retry_at || std::ranges::none_of(streams_, has_room);
    return is_stopped_ || (!waiting_.empty() && is_needed);
  };
  const auto may_retry = [&]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return is_stopped_ || !streams_[stream].retry_at;
  };
  const absl::MutexLock lock(mutex_);
  clock_.AwaitWithDeadline(&mutex_, absl::Condition(&is_stopped_), streams_[stream].paused_until);
  clock_.AwaitWithDeadline(&mutex_, absl::Condition(&may_retry),
                           streams_[stream].retry_at.value_or(absl::InfinitePast()));
  mutex_.Await(absl::Condition(&ready));
  if (is_stopped_) return std::nullopt;
  const Pending& next = waiting_.front();
  const bool is_exclusive = !model_->python && next.workers_lost >= kLossesBeforeIsolation;
  streams_[stream].has_own_worker = is_exclusive || model_->python;
  return LoadRequest{model_, next.job.views.front()->view.precision, is_exclusive};
}

void ModelQueue::Open(size_t stream, size_t credit_bytes) {
  const absl::MutexLock lock(mutex_);
  streams_[stream].credit = credit_bytes;
  streams_[stream].retry_at.reset();
}

bool ModelQueue::Close(size_t stream) {
  const absl::MutexLock lock(mutex_);
  return std::exchange(streams_[stream].credit, std::nullopt).has_value();
}

std::optional<worker::v1::EncodeRequest> ModelQueue::TakeRequest(
    size_t stream, absl::FunctionRef<bool(std::optional<absl::Duration>)> should_end) {
  const absl::MutexLock lock(mutex_);
  StreamState& state = streams_[stream];
  const auto has_ended = [&]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return is_stopped_ || !state.credit;
  };
  const auto can_act = [&]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return has_ended() || GetsNext(state);
  };
  for (absl::Time busy_at = clock_.TimeNow(); !has_ended();) {
    const bool is_idle = waiting_.empty() && state.sent.empty();
    if (!is_idle) busy_at = clock_.TimeNow();
    if (should_end(is_idle ? std::optional(clock_.TimeNow() - busy_at) : std::nullopt)) break;
    if (GetsNext(state)) return BuildRequest(state);
    clock_.AwaitWithDeadline(&mutex_, absl::Condition(&can_act),
                             clock_.TimeNow() + kCancelCheckInterval);
  }
  return std::nullopt;
}

worker::v1::EncodeRequest ModelQueue::BuildRequest(StreamState& state) {
  worker::v1::EncodeRequest request;
  absl::flat_hash_map<Key, int> view_numbers;
  // The other devices that are loaded get their part of a short queue.
  const size_t streams = std::ranges::count_if(
      streams_, [](const StreamState& each) { return each.credit.has_value(); });
  const size_t most_jobs = (waiting_.size() + streams - 1) / streams;
  for (size_t bytes = 0; bytes < kRequestBytes && std::cmp_less(request.jobs_size(), most_jobs) &&
                         HasRoomForNext(state);
       waiting_.pop_front()) {
    Pending& pending = waiting_.front();
    if (flights_.AbandonIfUnwanted(pending.job.keys)) continue;
    worker::v1::Job& message = *request.add_jobs();
    message.set_id(next_id_++);
    *message.mutable_input() = ToProto(pending.job.input);
    for (const auto& bound : pending.job.views) {
      const auto [number, is_new] = view_numbers.try_emplace(bound->id.hash, request.views_size());
      if (is_new) bytes += (*request.add_views() = ToProto(bound->view)).ByteSizeLong();
      message.add_views(number->second);
    }
    // Padding takes no room in the message, but as long to compute as text.
    constexpr size_t kBytesPerToken = 4;
    const View& view = pending.job.views.front()->view;
    pending.bytes = std::max(message.ByteSizeLong(),
                             view.padding == Padding::kNone ? 0 : kBytesPerToken * view.max_tokens);
    bytes += pending.bytes;
    state.sent_bytes += pending.bytes;
    state.sent.emplace_hint(state.sent.end(), message.id(), std::move(pending));
  }
  return request;
}

std::vector<std::optional<Job>> ModelQueue::TakeAnswered(
    size_t stream, const worker::v1::EncodeResponse& response) {
  std::vector<std::optional<Job>> jobs;
  jobs.reserve(response.results_size());
  const absl::MutexLock lock(mutex_);
  StreamState& state = streams_[stream];
  for (const worker::v1::Result& result : response.results()) {
    std::optional<Job>& job = jobs.emplace_back();
    auto sent = state.sent.extract(result.id());
    if (sent.empty()) continue;
    state.sent_bytes -= sent.mapped().bytes;
    state.period_bytes += sent.mapped().bytes;
    state.losses_in_a_row = state.failed_jobs_in_a_row = 0;
    job = std::move(sent.mapped().job);
  }
  const absl::Time now = clock_.TimeNow();
  if (const double periods = absl::FDivDuration(now - state.period_start, kAllowedWork);
      periods >= 1) {
    state.recent_bytes = static_cast<size_t>(static_cast<double>(state.period_bytes) / periods);
    state.period_bytes = 0;
    state.period_start = now;
  }
  return jobs;
}

bool ModelQueue::HasUnanswered(size_t stream) const {
  const absl::MutexLock lock(mutex_);
  return !streams_[stream].sent.empty();
}

bool ModelQueue::AwaitsWorker(size_t stream) const {
  const absl::MutexLock lock(mutex_);
  return !streams_[stream].sent.empty() || !streams_[stream].credit;
}

ModelQueue::Recovery ModelQueue::Recover(size_t stream, const absl::Status& failure) {
  const absl::MutexLock lock(mutex_);
  StreamState& state = streams_[stream];
  std::vector<Job> failed;
  const int most_losses =
      kLossesBeforeIsolation + (state.has_own_worker ? 0 : kTriesOnSharedWorker);
  for (auto& [id, pending] : std::views::reverse(state.sent)) {
    if (++pending.workers_lost > most_losses) {
      failed.push_back(std::move(pending.job));
    } else {
      waiting_.push_front(std::move(pending));
    }
  }
  state.sent.clear();
  state.sent_bytes = 0;
  const bool is_lost = absl::IsUnavailable(failure);
  if (is_lost) {
    state.failed_jobs_in_a_row += failed.empty() ? 0 : 1;
    state.losses_in_a_row = failed.empty() ? state.losses_in_a_row + 1 : 0;
    state.paused_until =
        clock_.TimeNow() + kFirstPause * (1 << std::min(state.losses_in_a_row, kMostDoublings));
    if (state.losses_in_a_row < kLossesBeforeGivingUp &&
        state.failed_jobs_in_a_row < kFailedJobsBeforeGivingUp)
      return {.failed = std::move(failed)};
  }
  state.failed_jobs_in_a_row = 0;
  state.retry_at = clock_.TimeNow() + kGivenUpFor;
  const auto is_given_up = [](const StreamState& each) { return each.retry_at.has_value(); };
  if (!is_stopped_ && !std::ranges::all_of(streams_, is_given_up))
    return {.failed = std::move(failed), .is_unhealthy = true};

  for (Pending& pending : waiting_) failed.push_back(std::move(pending.job));
  waiting_.clear();
  // The next miss tries them all again.
  for (StreamState& each : streams_) each.retry_at.reset();
  return {.failed = std::move(failed), .is_unhealthy = is_lost};
}

}  // namespace embank
