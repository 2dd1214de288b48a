#include "server/grpc/services.h"

#include <utility>

#include "base/status.h"
#include "embank/v1/admin.grpc.pb.h"
#include "embank/v1/embank.grpc.pb.h"
#include "net/channel.h"
#include "proto/convert.h"
#include "server/datasets/dataset_calls.h"
#include "server/datasets/definition.h"
#include "server/datasets/import.h"
#include "server/reading/get_reply.h"
#include "server/watchdog.h"

namespace embank {
namespace {

IsCancelled Cancellation(grpc::ServerContext* context) {
  return [context] { return context->IsCancelled(); };
}

// Its methods read their own requests, so that a call that is refused costs no memory.
class BankService final : public v1::BankService::StreamedService {
 public:
  BankService(Bank& bank, const Limits& limits, Credentials credentials, Access access)
      : bank_(bank),
        access_(access),
        credentials_(std::move(credentials)),
        stall_timeout_(limits.stall_timeout),
        limiter_(Limiter::ForConnections(limits)) {}

  grpc::Status StreamedResolveView(
      grpc::ServerContext* context,
      grpc::ServerUnaryStreamer<v1::ResolveViewRequest, v1::ResolveViewResponse>* stream) override {
    return AnswerOnce(*context, *stream,
                      [this](const auto& request) { return bank_.ResolveView(request, access_); });
  }

  grpc::Status StreamedListDatasets(
      grpc::ServerContext* context,
      grpc::ServerUnaryStreamer<v1::ListDatasetsRequest, v1::ListDatasetsResponse>* stream)
      override {
    return AnswerOnce(*context, *stream, [this](const auto& request) {
      return embank::ListDatasets(bank_.store(), request);
    });
  }

  grpc::Status StreamedReadDataset(
      grpc::ServerContext* context,
      grpc::ServerUnaryStreamer<v1::ReadDatasetRequest, v1::ReadDatasetResponse>* stream) override {
    return AnswerOnce(*context, *stream, [this](const auto& request) {
      return embank::ReadDataset(bank_.store(), request);
    });
  }

  grpc::Status StreamedGet(
      grpc::ServerContext* context,
      grpc::ServerSplitStreamer<v1::GetRequest, v1::GetResponse>* stream) override {
    const auto in_use = bank_.usage().Hold();
    const auto get = [&](const v1::GetRequest& request) -> absl::Status {
      EMBANK_ASSIGN_OR_RETURN(const ResolvedRequest resolved, bank_.Resolve(request, access_));
      const SendResponse send = [&](const v1::GetResponse& part) {
        return Write(*context, *stream, part);
      };
      EMBANK_RETURN_IF_ERROR(SendReply(bank_, resolved, Cancellation(context), send));
      return SendDatasetColumns(resolved, send);
    };
    return ToGrpc(Answer<v1::GetRequest>(*context, *stream, get));
  }

  grpc::Status StreamedGetStatus(
      grpc::ServerContext* context,
      grpc::ServerUnaryStreamer<v1::GetStatusRequest, v1::GetStatusResponse>* stream) override {
    return ToGrpc(Answer<v1::GetStatusRequest>(*context, *stream, [&](const auto& /*request*/) {
      return Write(*context, *stream, bank_.GetStatus());
    }));
  }

 private:
  template <typename Request, typename Stream, typename Handler>
  absl::Status Answer(grpc::ServerContext& context, Stream& stream, Handler handle) {
    EMBANK_RETURN_IF_ERROR(CheckToken(context, credentials_));
    EMBANK_ASSIGN_OR_RETURN(const std::shared_ptr permit, limiter_.TryAcquire());
    Request request;
    if (const Watchdog stall = WatchForStall(context); !stream.Read(&request))
      return Invalid("the message is malformed, or has text that is not valid UTF-8");
    return handle(request);
  }

  template <typename Request, typename Response, typename Handler>
  grpc::Status AnswerOnce(grpc::ServerContext& context,
                          grpc::ServerUnaryStreamer<Request, Response>& stream, Handler handle) {
    const auto in_use = bank_.usage().Hold();
    return ToGrpc(Answer<Request>(context, stream, [&](const Request& request) {
      const absl::StatusOr<Response> response = handle(request);
      return response.ok() ? Write(context, stream, *response) : response.status();
    }));
  }

  template <typename Stream, typename Response>
  absl::Status Write(grpc::ServerContext& context, Stream& stream, const Response& response) const {
    const Watchdog stall = WatchForStall(context);
    return stream.Write(response) ? absl::OkStatus() : absl::CancelledError("the client is gone");
  }

  Watchdog WatchForStall(grpc::ServerContext& context) const {
    return {stall_timeout_, [&context] { context.TryCancel(); }};
  }

  Bank& bank_;
  const Access access_;
  const Credentials credentials_;
  const absl::Duration stall_timeout_;
  Limiter limiter_;
};

class AdminService final : public v1::AdminService::Service {
 public:
  explicit AdminService(Bank& bank) : bank_(bank) {}

  grpc::Status AddModel(grpc::ServerContext* /*context*/, const v1::AddModelRequest* request,
                        v1::AddModelResponse* response) override {
    return Answer(response, &Admin::AddModel, *request);
  }

  grpc::Status List(grpc::ServerContext* context, const v1::ListRequest* request,
                    v1::ListResponse* response) override {
    return Answer(response, &Admin::List, *request, Cancellation(context));
  }

  grpc::Status Remove(grpc::ServerContext* context, const v1::RemoveRequest* request,
                      v1::RemoveResponse* response) override {
    return Answer(response, &Admin::Remove, *request, Cancellation(context));
  }

  grpc::Status Verify(grpc::ServerContext* context, const v1::VerifyRequest* request,
                      v1::VerifyResponse* response) override {
    return Answer(response, &Admin::Verify, *request, Cancellation(context));
  }

  grpc::Status Backup(grpc::ServerContext* context, const v1::BackupRequest* request,
                      v1::BackupResponse* response) override {
    return Answer(response, &Admin::Backup, *request, Cancellation(context));
  }

  grpc::Status Merge(grpc::ServerContext* context, const v1::MergeRequest* request,
                     v1::MergeResponse* response) override {
    return Answer(response, &Admin::Merge, *request, Cancellation(context));
  }

  grpc::Status DefineDataset(grpc::ServerContext* /*context*/,
                             grpc::ServerReader<v1::DefineDatasetRequest>* stream,
                             v1::DefineDatasetResponse* response) override {
    const auto in_use = bank_.usage().Hold();
    Definition definition(bank_.store(), bank_.is_replica());
    for (v1::DefineDatasetRequest request; stream->Read(&request);) {
      absl::StatusOr<v1::DefineDatasetResponse> result = definition.Take(request);
      if (!result.ok() || request.is_last()) return Deliver(std::move(result), response);
    }
    return ToGrpc(EndedEarly());
  }

  grpc::Status ReadInputs(grpc::ServerContext* /*context*/, const v1::ReadInputsRequest* request,
                          v1::ReadInputsResponse* response) override {
    const auto in_use = bank_.usage().Hold();
    return Deliver(embank::ReadInputs(bank_.store(), *request), response);
  }

  grpc::Status Import(grpc::ServerContext* context, grpc::ServerReader<v1::ImportRequest>* stream,
                      v1::ImportResponse* response) override {
    const auto in_use = bank_.usage().Hold();
    const auto read = [stream](v1::ImportRequest* request) { return stream->Read(request); };
    return Deliver(embank::Import(bank_, read, Cancellation(context)), response);
  }

 private:
  template <typename Response>
  static grpc::Status Deliver(absl::StatusOr<Response> result, Response* response) {
    if (!result.ok()) return ToGrpc(result.status());
    *response = *std::move(result);
    return grpc::Status::OK;
  }

  template <typename Response, typename Method, typename Request, typename... Rest>
  grpc::Status Answer(Response* response, Method method, const Request& request,
                      const Rest&... rest) {
    const auto in_use = bank_.usage().Hold();
    if (const absl::Status known = CheckKnownFields(request); !known.ok()) return ToGrpc(known);
    return Deliver((bank_.admin().*method)(request, rest...), response);
  }

  Bank& bank_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeBankService(Bank& bank, const Limits& limits,
                                               Credentials credentials, Access access) {
  return std::make_unique<BankService>(bank, limits, std::move(credentials), access);
}

std::unique_ptr<grpc::Service> MakeAdminService(Bank& bank) {
  return std::make_unique<AdminService>(bank);
}

}  // namespace embank
