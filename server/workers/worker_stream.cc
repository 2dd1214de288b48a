#include "server/workers/worker_stream.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "base/status.h"
#include "base/system/log.h"
#include "base/system/resources.h"
#include "base/text.h"
#include "proto/convert.h"
#include "proto/worker_convert.h"
#include "server/workers/results.h"

namespace embank {
namespace {

constexpr int kMostReceivers = 4;

absl::Status CheckHandshake(const worker::v1::Loaded& loaded, const ServedModel& model) {
  if (model.description.revision == 0 && std::cmp_greater(loaded.revision(), model.revision)) {
    return absl::FailedPreconditionError(
        "its files show that an earlier embank misread it. Start the daemon again, and its texts "
        "are computed anew.");
  }
  if (loaded.protocol_version() != kWorkerProtocolVersion ||
      std::cmp_not_equal(loaded.revision(), model.revision)) {
    return absl::FailedPreconditionError("the worker is of another version than the daemon.");
  }
  return loaded.fingerprint() == model.description.fingerprint ? absl::OkStatus()
                                                               : ModelHasChanged(model);
}

}  // namespace

WorkerStream::WorkerStream(WorkerPool::Shared& shared, size_t device, ModelQueue& queue,
                           size_t index)
    : shared_(shared), device_(device), queue_(queue), index_(index), thread_([this] { Run(); }) {}

WorkerStream::~WorkerStream() {
  queue_.Stop();
  const absl::MutexLock lock(mutex_);
  if (call_ != nullptr) call_->TryCancel();
}

void WorkerStream::Run() {
  while (const std::optional wanted = queue_.AwaitJobs(index_)) {
    const absl::Status status =
        Within(absl::StrCat("model ", Quote(wanted->model->name)), RunSession(*wanted));
    if (status.ok()) continue;
    if (!absl::IsCancelled(status)) LogWarning(status.message());
    // To a client, these would mean that the daemon is gone, or that it is itself at fault.
    const bool misleads = absl::IsUnavailable(status) || absl::IsInvalidArgument(status) ||
                          absl::IsOutOfRange(status) || absl::IsUnauthenticated(status);
    const absl::Status failure = misleads ? absl::InternalError(status.message()) : status;
    const auto [failed, is_unhealthy] = queue_.Recover(index_, status);
    if (is_unhealthy) shared_.health.Report(device_name(), std::string(status.message()));
    FailJobs(failed, failure, shared_.flights);
  }
  const absl::Status stopped = absl::CancelledError("the daemon is stopping");
  FailJobs(queue_.Recover(index_, stopped).failed, stopped, shared_.flights);
}

absl::Status WorkerStream::RunSession(const ModelQueue::LoadRequest& wanted) {
  const ServedModel& model = *wanted.model;
  const auto stopping = [this] { return queue_.IsStopped(); };
  worker::v1::EncodeRequest request;
  worker::v1::Load& load = *request.mutable_load();
  load.set_protocol_version(kWorkerProtocolVersion);
  load.set_precision(static_cast<v1::Precision>(wanted.precision));
  if (model.python) {
    load.set_factory(model.python->factory);
  } else if (shared_.starter.IsRemote(device_)) {
    load.set_fingerprint(model.description.fingerprint);
  } else {
    EMBANK_ASSIGN_OR_RETURN(const fs::path folder,
                            shared_.models.Locate(model, std::not_fn(stopping)));
    load.set_directory(folder.string());
  }
  const std::unique_ptr<LoadPermits::Permit> permit =
      shared_.permits[device_].Acquire(wanted.is_exclusive, stopping);
  if (permit == nullptr) return absl::OkStatus();
  EMBANK_ASSIGN_OR_RETURN(const std::shared_ptr<Worker> worker, FindWorker(model));
  return RunStream(model, request, *worker, *permit);
}

absl::StatusOr<std::shared_ptr<Worker>> WorkerStream::FindWorker(const ServedModel& model) {
  const auto stopping = [this] { return queue_.IsStopped(); };
  WorkerStarter& starter = shared_.starter;
  if (starter.IsRemote(device_)) return starter.Remote(device_, stopping);
  return model.python ? starter.Python(*model.python, device_, stopping)
                      : starter.Native(device_, stopping);
}

absl::Status WorkerStream::RunStream(const ServedModel& model,
                                     const worker::v1::EncodeRequest& load, const Worker& worker,
                                     LoadPermits::Permit& permit) {
  grpc::ClientContext call;
  {
    const absl::MutexLock lock(mutex_);
    if (queue_.IsStopped()) return absl::OkStatus();
    call_ = &call;
  }
  const absl::Cleanup forget_call = [this] {
    const absl::MutexLock lock(mutex_);
    call_ = nullptr;
  };
  worker.channel().Sign(call);
  const absl::Duration timeout = shared_.starter.options().timeout;
  Watchdog watchdog(
      timeout, [&call] { call.TryCancel(); },
      [this] { return storing_ == 0 && queue_.AwaitsWorker(index_); });
  const std::unique_ptr<Stream> stream =
      worker::v1::WorkerService::NewStub(worker.channel().grpc)->Encode(&call);
  stream->Write(load);

  bool is_closed_by_us = false;
  absl::Status device_status;
  if (worker::v1::EncodeResponse reply; stream->Read(&reply)) {
    if (absl::Status refusal = CheckHandshake(reply.loaded(), model); !refusal.ok()) {
      call.TryCancel();
      stream->Finish();
      return refusal;
    }
    watchdog.Reset();
    ++shared_.loads;
    LogInfo("loaded ", Quote(model.name), " on ", reply.loaded().device(),
            shared_.starter.IsRemote(device_) ? " at " + device_name() : "", " in ",
            absl::FormatDuration(absl::Trunc(permit.MarkLoaded(), absl::Milliseconds(10))));
    queue_.Open(index_, reply.loaded().credit_bytes());
    const std::jthread receiver([&] {
      device_status = ReceiveResults(*stream, watchdog);
      queue_.Close(index_);
      if (!device_status.ok()) call.TryCancel();
    });
    SendJobs(*stream, permit);
    is_closed_by_us = queue_.Close(index_);
    // The worker finishes what it has, frees the model, and ends the stream.
    stream->WritesDone();
  }
  absl::Status end = FromGrpc(stream->Finish());
  if (!device_status.ok()) {
    shared_.health.Report(device_name(), std::string(device_status.message()));
    // Only a new process gets a working device.
    worker.End(absl::ZeroDuration());
    return device_status;
  }
  if (watchdog.has_expired()) {
    worker.End(absl::ZeroDuration());
    return absl::UnavailableError(absl::StrCat(
        "the worker on ", device_name(), " gave no answer for ", absl::FormatDuration(timeout),
        ". If it is merely slow, raise --worker-timeout."));
  }
  if (queue_.IsStopped() || (is_closed_by_us && end.ok() && !queue_.HasUnanswered(index_)))
    return absl::OkStatus();
  if (end.ok() || absl::IsCancelled(end) || absl::IsUnavailable(end)) {
    return absl::UnavailableError(absl::StrCat("the worker ", worker.End(kWorkerExitTime), "."));
  }
  return shared_.starter.IsRemote(device_) ? Within(device_name(), end) : end;
}

void WorkerStream::SendJobs(Stream& stream, LoadPermits::Permit& permit) {
  const auto should_end = [&](std::optional<absl::Duration> idle_for) {
    return (idle_for && *idle_for >= shared_.starter.options().idle_timeout) ||
           permit.ShouldYield(idle_for.value_or(absl::ZeroDuration()));
  };
  while (const std::optional request = queue_.TakeRequest(index_, should_end)) {
    if (!stream.Write(*request)) return;
  }
}

absl::Status WorkerStream::ReceiveResults(Stream& stream, Watchdog& watchdog) {
  absl::Mutex reading;
  bool has_ended = false;
  absl::Status device_status;
  const auto receive = [&] {
    for (worker::v1::EncodeResponse response;; response.Clear()) {
      absl::ReleasableMutexLock lock(reading);
      has_ended = has_ended || !stream.Read(&response) || !response.device_error().empty();
      if (!response.device_error().empty()) {
        device_status = absl::InternalError(
            absl::StrCat("the device ", device_name(), " has failed: ", response.device_error()));
      }
      if (has_ended) return;
      watchdog.Reset();
      shared_.health.Report(device_name(), "");
      shared_.tokens += response.tokens();
      // They are taken first, so that their credit is free while they are stored.
      const std::vector<std::optional<Job>> jobs = queue_.TakeAnswered(index_, response);
      ++storing_;
      lock.Release();
      StoreResults(jobs, response, shared_);
      --storing_;
    }
  };
  // One reads while the others store. With few cores they would only take turns.
  std::vector<std::jthread> others(std::clamp(AvailableCpus() / 4, 1, kMostReceivers) - 1);
  for (std::jthread& thread : others) thread = std::jthread(receive);
  receive();
  others.clear();
  return device_status;
}

}  // namespace embank
