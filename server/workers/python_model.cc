#include "server/workers/python_model.h"

#include <algorithm>
#include <chrono>
#include <thread>
#include <vector>

#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "base/status.h"
#include "base/text.h"
#include "embank/worker/v1/worker.grpc.pb.h"
#include "proto/convert.h"
#include "proto/worker_convert.h"
#include "server/workers/worker_starter.h"

namespace embank {

absl::StatusOr<PythonSource> ParsePythonSource(std::string_view text, const fs::path& directory) {
  const std::vector<std::string> parts = absl::StrSplit(text, absl::MaxSplits(':', 3));
  if (parts.size() < 4 || std::ranges::count(parts, "") > 0) {
    return Invalid("a model in Python is named python:INTERPRETER:MODULE:FUNCTION[:ARGUMENT].");
  }
  return PythonSource{
      .interpreter = parts[1], .factory = parts[2] + ":" + parts[3], .directory = directory};
}

absl::StatusOr<PythonModel> DescribePythonModel(WorkerStarter& starter,
                                                const PythonSource& source) {
  EMBANK_ASSIGN_OR_RETURN(const std::shared_ptr<WorkerProcess> process,
                          starter.Python(source, 0, [&starter] { return starter.is_stopping(); }));
  grpc::ClientContext call;
  call.set_deadline(std::chrono::system_clock::now() + std::chrono::hours(1));
  const std::jthread canceller([&](const std::stop_token& finished) {
    while (!finished.stop_requested() && !starter.is_stopping())
      absl::SleepFor(kCancelCheckInterval);
    call.TryCancel();
  });
  const auto stream = worker::v1::WorkerService::NewStub(process->channel().grpc)->Encode(&call);
  worker::v1::EncodeRequest request;
  request.mutable_load()->set_protocol_version(kWorkerProtocolVersion);
  request.mutable_load()->set_factory(source.factory);
  stream->WriteLast(request, {});
  worker::v1::EncodeResponse reply;
  stream->Read(&reply);
  const absl::Status end = FromGrpc(stream->Finish());
  if (absl::IsUnavailable(end)) {
    return absl::FailedPreconditionError(
        absl::StrCat("the worker ", process->End(kWorkerExitTime), "."));
  }
  EMBANK_RETURN_IF_ERROR(end);

  const worker::v1::Loaded& loaded = reply.loaded();
  if (loaded.protocol_version() != kWorkerProtocolVersion ||
      !IsLowerHex(loaded.fingerprint(), 64)) {
    return absl::FailedPreconditionError("the worker is of another version than the daemon.");
  }
  EMBANK_ASSIGN_OR_RETURN(ModelDescription model, FromProto(loaded.description()));
  model.fingerprint = loaded.fingerprint();
  model.worker = kPythonWorker;
  model.revision = kPythonRevision;
  return PythonModel{std::move(model), loaded.has_new_fingerprint()};
}

}  // namespace embank
