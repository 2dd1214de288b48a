#include "worker/service.h"

#include <cstdlib>
#include <memory>
#include <thread>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "base/status.h"
#include "base/system/log.h"
#include "encoder/encoder.h"
#include "model/inspect.h"
#include "net/channel.h"
#include "proto/convert.h"
#include "proto/worker_convert.h"
#include "worker/batch_queue.h"
#include "worker/result_writer.h"

namespace embank {
namespace {

// Thrice what sentences take, so that the device never waits, yet a cancelled call wastes little.
constexpr size_t kCreditBytesPerToken = 16;

absl::StatusOr<std::unique_ptr<Encoder>> Handshake(WorkerService::Stream& stream,
                                                   const Device& device,
                                                   const std::optional<AllowedModels>& allowed) {
  worker::v1::EncodeRequest request;
  if (!stream.Read(&request) || request.load().protocol_version() != kWorkerProtocolVersion) {
    return absl::FailedPreconditionError(absl::StrCat("this worker speaks protocol ",
                                                      kWorkerProtocolVersion, ", not ",
                                                      request.load().protocol_version(), "."));
  }
  EMBANK_RETURN_IF_ERROR(CheckKnownFields(request, request.load()));
  EMBANK_ASSIGN_OR_RETURN(const fs::path folder, allowed
                                                     ? allowed->Find(request.load().fingerprint())
                                                     : fs::path(request.load().directory()));
  EMBANK_ASSIGN_OR_RETURN(const ModelSpec spec, InspectFolder(folder));
  const int precision = request.load().precision();
  EMBANK_ASSIGN_OR_RETURN(
      const Precision first,
      precision == 0 ? Precision::kAuto : EnumFromProto<Precision>("precision", precision));
  EMBANK_ASSIGN_OR_RETURN(std::unique_ptr<Encoder> encoder, Encoder::Load(spec, device, first));
  EMBANK_ASSIGN_OR_RETURN(const ModelSpec after, InspectFolder(folder));
  if (after.description != spec.description) {
    return absl::FailedPreconditionError("its files changed while they were loaded.");
  }

  worker::v1::EncodeResponse response;
  worker::v1::Loaded& loaded = *response.mutable_loaded();
  loaded.set_protocol_version(kWorkerProtocolVersion);
  loaded.set_fingerprint(spec.description.fingerprint);
  loaded.set_revision(spec.description.revision);
  const Batching batching = encoder->batching();
  loaded.set_device(device.description + (batching.streams ? ", one layer at a time," : ""));
  loaded.set_credit_bytes(kCreditBytesPerToken * batching.tokens * std::max(batching.at_once, 2));
  stream.Write(response);
  return encoder;
}

absl::Status ReadJobs(WorkerService::Stream& stream, const Encoder& encoder, BatchQueue& queue) {
  for (worker::v1::EncodeRequest request; stream.Read(&request);) {
    EMBANK_RETURN_IF_ERROR(CheckKnownFields(request));
    std::vector<View> all_views;
    for (const worker::v1::ResolvedView& view : request.views()) {
      EMBANK_ASSIGN_OR_RETURN(all_views.emplace_back(), FromProto(view));
    }
    std::vector<uint64_t> ids;
    std::vector<Encoder::Request> jobs;
    jobs.reserve(request.jobs_size());
    for (const worker::v1::Job& job : request.jobs()) {
      EMBANK_RETURN_IF_ERROR(CheckKnownFields(job));
      EMBANK_ASSIGN_OR_RETURN(Input input, FromProto(job.input()));
      std::vector<View> views;
      for (const uint32_t view : job.views()) {
        if (view >= all_views.size()) return Invalid("a job names a view that was not sent.");
        views.push_back(all_views[view]);
      }
      ids.push_back(job.id());
      jobs.push_back({std::move(input), std::move(views)});
    }
    queue.Push({std::move(ids), encoder.Prepare(std::move(jobs))});
  }
  return absl::OkStatus();
}

}  // namespace

grpc::Status WorkerService::Encode(grpc::ServerContext* context, Stream* stream) {
  return ToGrpc(Serve(*context, *stream));
}

absl::Status WorkerService::Serve(const grpc::ServerContext& context, Stream& stream) {
  EMBANK_RETURN_IF_ERROR(CheckToken(context, credentials_));
  EMBANK_RETURN_IF_ERROR(device_.status());
  absl::Mutex write_mutex;
  const auto send = [&](const worker::v1::EncodeResponse& response) {
    const absl::MutexLock lock(write_mutex);
    stream.Write(response);
  };
  Device device = *device_;
  device.report_progress = [&] { send({}); };
  EMBANK_ASSIGN_OR_RETURN(const std::unique_ptr<Encoder> encoder,
                          Handshake(stream, device, allowed_));

  BatchQueue queue(encoder->batching());
  absl::Status device_status;
  std::vector<std::jthread> threads(encoder->batching().at_once);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      ResultWriter writer(send);
      while (!context.IsCancelled()) {
        const JobBatch batch = queue.Take(/*before_waiting=*/[&] { writer.Flush(); });
        if (batch.ids.empty()) return;
        writer.Expect(batch);
        const auto results = encoder->Encode(batch.inputs);
        if (absl::IsAborted(results.status())) {
          // The daemon then loads the model again, which tells whether it is still the same.
          LogWarning(results.status().message());
          if (!allowed_) std::_Exit(EXIT_FAILURE);
          return context.TryCancel();
        }
        writer.Add(batch, results);
        const absl::MutexLock lock(write_mutex);
        device_status.Update(results.status());
      }
    });
  }
  absl::Status status = ReadJobs(stream, *encoder, queue);
  queue.Close();
  threads.clear();
  // Only a new process gets a working device, and no daemon can end a worker on its own.
  if (allowed_ && !device_status.ok()) {
    LogWarning("stopping, because the device has failed: ", device_status.message());
    std::_Exit(EXIT_FAILURE);
  }
  return status;
}

}  // namespace embank
