#include "server/model_queue.h"

#include <functional>
#include <ranges>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/time/clock.h"
#include "base/log.h"
#include "base/status.h"
#include "base/text.h"
#include "proto/convert.h"
#include "proto/worker_convert.h"

namespace embank {
namespace {

// A job that has seen two workers die goes alone, and fails if a third dies too.
constexpr int kLossesBeforeAlone = 2;
constexpr int kLossesBeforeAllFail = 5;
// Small, so that the worker computes the first jobs while it tokenizes the next.
constexpr size_t kRequestBytes = 16 << 10;

absl::Status CheckHandshake(const worker::v1::Loaded& loaded, const ServedModel& model) {
  if (loaded.protocol_version() != kWorkerProtocolVersion ||
      std::cmp_not_equal(loaded.revision(), model.revision)) {
    return absl::FailedPreconditionError("the worker is of another version than the daemon.");
  }
  return loaded.fingerprint() == model.description.fingerprint ? absl::OkStatus()
                                                               : ModelHasChanged(model);
}

absl::StatusOr<Entry> ReadEntry(worker::v1::Entry&& message, const Job& job, const View& view) {
  EMBANK_ASSIGN_OR_RETURN(Entry entry, FromProto(std::move(message), view.format));
  if (view.RowsOf(job.input).value_or(entry.rows) != entry.rows) {
    return absl::InternalError("the worker sent the wrong number of rows");
  }
  return entry;
}

void Finish(const Job& job, worker::v1::Result& result) {
  if (std::cmp_not_equal(result.entries_size(), job.views.size())) {
    job.Fail(absl::InternalError("the worker sent the wrong number of entries"));
    return;
  }
  std::vector<absl::StatusOr<Entry>> entries;
  for (worker::v1::Entry& message : *result.mutable_entries()) {
    entries.push_back(ReadEntry(std::move(message), job, job.views[entries.size()]));
  }
  job.done(std::move(entries));
}

}  // namespace

ModelQueue::ModelQueue(WorkerPool::Shared& shared) : shared_(shared), thread_([this] { Run(); }) {}

ModelQueue::~ModelQueue() {
  const absl::MutexLock lock(mutex_);
  stopping_ = true;
  if (call_ != nullptr) call_->TryCancel();
}

void ModelQueue::Submit(ModelPtr model, std::vector<Job> jobs) {
  const absl::MutexLock lock(mutex_);
  // Of two names for one model, one may be a mere memory that can't be run.
  if (model_ == nullptr || model->python || !model_->python) model_ = std::move(model);
  // The jobs of cancelled calls no longer count against any budget, so they must not pile up.
  std::erase_if(waiting_, [](const Pending& pending) { return pending.job.abandon_if_unwanted(); });
  for (Job& job : jobs) waiting_.push_back({.job = std::move(job)});
}

void ModelQueue::Run() {
  while (const ModelPtr model = AwaitJobs()) {
    const absl::Status status =
        Within(absl::StrCat("model ", Quote(model->name)), RunSession(*model));
    if (status.ok()) continue;
    if (!absl::IsCancelled(status)) LogWarning(status.message());
    // To a client, UNAVAILABLE would mean that the daemon is gone.
    const absl::Status failure =
        absl::IsUnavailable(status) ? absl::InternalError(status.message()) : status;
    for (const Job& job : Recover(status)) job.Fail(failure);
  }
  const absl::Status stopped = absl::CancelledError("the daemon is stopping");
  for (const Job& job : Recover(stopped)) job.Fail(stopped);
}

ModelPtr ModelQueue::AwaitJobs() {
  const auto ready = [this]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return stopping_ || !waiting_.empty();
  };
  const absl::MutexLock lock(mutex_, absl::Condition(&ready));
  return stopping_ ? nullptr : model_;
}

absl::Status ModelQueue::RunSession(const ServedModel& model) {
  const auto stopping = [this] {
    const absl::MutexLock lock(mutex_);
    return stopping_;
  };
  worker::v1::EncodeRequest request;
  worker::v1::Load& load = *request.mutable_load();
  load.set_protocol_version(kWorkerProtocolVersion);
  if (model.python) {
    load.set_factory(model.python->factory);
  } else {
    EMBANK_ASSIGN_OR_RETURN(const fs::path folder,
                            shared_.models.Locate(model, std::not_fn(stopping)));
    load.set_directory(folder.string());
  }
  const std::unique_ptr<Turns::Turn> turn = shared_.turns.Await(stopping);
  if (turn == nullptr) return absl::OkStatus();
  WorkerStarter& starter = shared_.starter;
  EMBANK_ASSIGN_OR_RETURN(
      const std::shared_ptr<WorkerProcess> process,
      model.python ? starter.Python(*model.python, stopping) : starter.Native(stopping));
  return RunStream(model, request, *process, *turn);
}

absl::Status ModelQueue::RunStream(const ServedModel& model, const worker::v1::EncodeRequest& load,
                                   const WorkerProcess& process, Turns::Turn& turn) {
  grpc::ClientContext call;
  {
    const absl::MutexLock lock(mutex_);
    if (stopping_) return absl::OkStatus();
    call_ = &call;
    stream_ended_ = false;
  }
  const absl::Cleanup forget_call = [this] {
    const absl::MutexLock lock(mutex_);
    call_ = nullptr;
  };
  const std::unique_ptr<Stream> stream =
      worker::v1::WorkerService::NewStub(process.channel())->Encode(&call);
  stream->Write(load);

  bool is_closed_by_us = false;
  if (worker::v1::EncodeResponse reply; stream->Read(&reply)) {
    if (absl::Status refusal = CheckHandshake(reply.loaded(), model); !refusal.ok()) {
      call.TryCancel();
      stream->Finish();
      return refusal;
    }
    ++shared_.loads;
    LogInfo("loaded ", Quote(model.name), " on ", reply.loaded().device(), " in ",
            absl::FormatDuration(absl::Trunc(turn.MarkLoaded(), absl::Milliseconds(10))));
    const std::jthread receiver([&] { ReceiveResults(*stream); });
    SendJobs(*stream, reply.loaded().credit_bytes(), turn);
    {
      const absl::MutexLock lock(mutex_);
      is_closed_by_us = !stream_ended_;
    }
    // The worker finishes what it has, frees the model, and ends the stream.
    stream->WritesDone();
  }
  absl::Status end = FromGrpc(stream->Finish());
  {
    const absl::MutexLock lock(mutex_);
    if (stopping_ || (is_closed_by_us && end.ok() && sent_.empty())) return absl::OkStatus();
  }
  if (end.ok() || absl::IsCancelled(end) || absl::IsUnavailable(end)) {
    return absl::UnavailableError(absl::StrCat("the worker ", process.End(), "."));
  }
  return end;
}

bool ModelQueue::CanSend(size_t credit) const {
  if (waiting_.empty()) return false;
  if (sent_.empty()) return true;
  return sent_bytes_ < credit && waiting_.front().workers_lost < kLossesBeforeAlone &&
         sent_.begin()->second.workers_lost < kLossesBeforeAlone;
}

bool ModelQueue::AwaitSendable(size_t credit, Turns::Turn& turn) {
  const auto has_ended = [this]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return stopping_ || stream_ended_;
  };
  const auto can_act = [&]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return has_ended() || CanSend(credit);
  };
  for (absl::Time busy_at = absl::Now(); !has_ended();) {
    const bool is_idle = waiting_.empty() && sent_.empty();
    if (!is_idle) busy_at = absl::Now();
    const absl::Duration idle_for = absl::Now() - busy_at;
    if ((is_idle && idle_for >= shared_.starter.options().idle_timeout) || turn.IsOver(idle_for))
      break;
    if (CanSend(credit)) return true;
    mutex_.AwaitWithTimeout(absl::Condition(&can_act), kCancelCheckInterval);
  }
  return false;
}

void ModelQueue::SendJobs(Stream& stream, size_t credit, Turns::Turn& turn) {
  worker::v1::EncodeRequest request;
  do {
    request.Clear();
    const absl::MutexLock lock(mutex_);
    if (!AwaitSendable(credit, turn)) return;
    for (size_t bytes = 0; bytes < kRequestBytes && CanSend(credit); waiting_.pop_front()) {
      Pending& pending = waiting_.front();
      if (pending.job.abandon_if_unwanted()) continue;
      worker::v1::Job& message = *request.add_jobs();
      message.set_id(next_id_++);
      *message.mutable_input() = ToProto(pending.job.input);
      for (const View& view : pending.job.views) *message.add_views() = ToProto(view);
      pending.bytes = message.ByteSizeLong();
      bytes += pending.bytes;
      sent_bytes_ += pending.bytes;
      sent_.emplace(message.id(), std::move(pending));
    }
  } while (stream.Write(request));
}

void ModelQueue::ReceiveResults(Stream& stream) {
  for (worker::v1::EncodeResponse response; stream.Read(&response);) {
    std::vector<std::pair<Job, worker::v1::Result*>> finished;
    {
      const absl::MutexLock lock(mutex_);
      for (worker::v1::Result& result : *response.mutable_results()) {
        auto sent = sent_.extract(result.id());
        if (sent.empty()) continue;
        sent_bytes_ -= sent.mapped().bytes;
        losses_in_a_row_ = 0;
        finished.emplace_back(std::move(sent.mapped().job), &result);
      }
    }
    for (const auto& [job, result] : finished) Finish(job, *result);
  }
  const absl::MutexLock lock(mutex_);
  stream_ended_ = true;
}

std::vector<Job> ModelQueue::Recover(const absl::Status& failure) {
  const absl::MutexLock lock(mutex_);
  std::vector<Job> failed;
  for (auto& [id, pending] : std::views::reverse(sent_)) {
    if (++pending.workers_lost > kLossesBeforeAlone) {
      failed.push_back(std::move(pending.job));
    } else {
      waiting_.push_front(std::move(pending));
    }
  }
  sent_.clear();
  sent_bytes_ = 0;
  if (!absl::IsUnavailable(failure) || ++losses_in_a_row_ == kLossesBeforeAllFail) {
    for (Pending& pending : waiting_) failed.push_back(std::move(pending.job));
    waiting_.clear();
    losses_in_a_row_ = 0;
  }
  return failed;
}

}  // namespace embank
