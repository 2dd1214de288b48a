#include "server/workers/feeder.h"

#include <functional>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "base/log.h"
#include "base/status.h"
#include "base/text.h"
#include "proto/convert.h"
#include "proto/worker_convert.h"

namespace embank {
namespace {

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

Feeder::Feeder(WorkerPool::Shared& shared, size_t place, ModelQueue& queue, size_t device)
    : shared_(shared), place_(place), queue_(queue), device_(device), thread_([this] { Run(); }) {}

Feeder::~Feeder() {
  queue_.Stop();
  const absl::MutexLock lock(mutex_);
  if (call_ != nullptr) call_->TryCancel();
}

void Feeder::Run() {
  while (const std::optional wanted = queue_.AwaitJobs(device_)) {
    const absl::Status status =
        Within(absl::StrCat("model ", Quote(wanted->model->name)), RunSession(*wanted));
    if (status.ok()) continue;
    if (!absl::IsCancelled(status)) LogWarning(status.message());
    // To a client, these would mean that the daemon is gone, or that it is itself at fault.
    const bool misleads = absl::IsUnavailable(status) || absl::IsInvalidArgument(status) ||
                          absl::IsOutOfRange(status) || absl::IsUnauthenticated(status);
    const absl::Status failure = misleads ? absl::InternalError(status.message()) : status;
    const auto [failed, is_unhealthy] = queue_.Recover(device_, status);
    if (is_unhealthy) shared_.health.Report(device_name(), std::string(status.message()));
    for (const Job& job : failed) job.Fail(failure);
  }
  const absl::Status stopped = absl::CancelledError("the daemon is stopping");
  for (const Job& job : queue_.Recover(device_, stopped).failed) job.Fail(stopped);
}

absl::Status Feeder::RunSession(const ModelQueue::Wanted& wanted) {
  const ServedModel& model = *wanted.model;
  const auto stopping = [this] { return queue_.IsStopped(); };
  worker::v1::EncodeRequest request;
  worker::v1::Load& load = *request.mutable_load();
  load.set_protocol_version(kWorkerProtocolVersion);
  load.set_precision(static_cast<v1::Precision>(wanted.precision));
  if (model.python) {
    load.set_factory(model.python->factory);
  } else if (shared_.starter.IsRemote(place_)) {
    load.set_fingerprint(model.description.fingerprint);
  } else {
    EMBANK_ASSIGN_OR_RETURN(const fs::path folder,
                            shared_.models.Locate(model, std::not_fn(stopping)));
    load.set_directory(folder.string());
  }
  const std::unique_ptr<Turns::Turn> turn = shared_.turns[place_].Await(wanted.is_alone, stopping);
  if (turn == nullptr) return absl::OkStatus();
  EMBANK_ASSIGN_OR_RETURN(const std::shared_ptr<Worker> worker, FindWorker(model));
  return RunStream(model, request, *worker, *turn);
}

absl::StatusOr<std::shared_ptr<Worker>> Feeder::FindWorker(const ServedModel& model) {
  const auto stopping = [this] { return queue_.IsStopped(); };
  WorkerStarter& starter = shared_.starter;
  if (starter.IsRemote(place_)) return starter.Remote(place_, stopping);
  return model.python ? starter.Python(*model.python, place_, stopping)
                      : starter.Native(place_, stopping);
}

absl::Status Feeder::RunStream(const ServedModel& model, const worker::v1::EncodeRequest& load,
                               const Worker& worker, Turns::Turn& turn) {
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
  Watchdog hang(
      timeout, [&call] { call.TryCancel(); },
      [this] { return !is_storing_ && queue_.OwesAnswer(device_); });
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
    hang.Feed();
    ++shared_.loads;
    LogInfo("loaded ", Quote(model.name), " on ", reply.loaded().device(),
            shared_.starter.IsRemote(place_) ? " at " + device_name() : "", " in ",
            absl::FormatDuration(absl::Trunc(turn.MarkLoaded(), absl::Milliseconds(10))));
    queue_.Open(device_, reply.loaded().credit_bytes());
    const std::jthread receiver([&] {
      device_status = ReceiveResults(*stream, hang);
      queue_.Close(device_);
      if (!device_status.ok()) call.TryCancel();
    });
    SendJobs(*stream, turn);
    is_closed_by_us = queue_.Close(device_);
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
  if (hang.has_barked()) {
    worker.End(absl::ZeroDuration());
    return absl::UnavailableError(absl::StrCat(
        "the worker on ", device_name(), " gave no answer for ", absl::FormatDuration(timeout),
        ". If it is merely slow, raise --worker-timeout."));
  }
  if (queue_.IsStopped() || (is_closed_by_us && end.ok() && !queue_.HasUnanswered(device_)))
    return absl::OkStatus();
  if (end.ok() || absl::IsCancelled(end) || absl::IsUnavailable(end)) {
    return absl::UnavailableError(absl::StrCat("the worker ", worker.End(kWorkerExitTime), "."));
  }
  return shared_.starter.IsRemote(place_) ? Within(device_name(), end) : end;
}

void Feeder::SendJobs(Stream& stream, Turns::Turn& turn) {
  const auto should_end = [&](std::optional<absl::Duration> idle_for) {
    return (idle_for && *idle_for >= shared_.starter.options().idle_timeout) ||
           turn.IsOver(idle_for.value_or(absl::ZeroDuration()));
  };
  while (const std::optional request = queue_.Take(device_, should_end)) {
    if (!stream.Write(*request)) return;
  }
}

absl::Status Feeder::ReceiveResults(Stream& stream, Watchdog& hang) {
  for (worker::v1::EncodeResponse response; stream.Read(&response);) {
    if (!response.device_error().empty()) {
      return absl::InternalError(
          absl::StrCat("the device ", device_name(), " has failed: ", response.device_error()));
    }
    hang.Feed();
    shared_.health.Report(device_name(), "");
    shared_.tokens += response.tokens();
    // All are claimed first, so that their credit is free while they are stored.
    std::vector<std::pair<Job, worker::v1::Result*>> finished;
    for (worker::v1::Result& result : *response.mutable_results()) {
      if (std::optional<Job> job = queue_.Claim(device_, result.id()))
        finished.emplace_back(*std::move(job), &result);
    }
    is_storing_ = true;
    for (const auto& [job, result] : finished) Finish(job, *result);
    is_storing_ = false;
  }
  return absl::OkStatus();
}

}  // namespace embank
