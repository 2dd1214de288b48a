#include "server/grpc_services.h"

#include <utility>

#include "base/status.h"
#include "embank/v1/admin.grpc.pb.h"
#include "embank/v1/embank.grpc.pb.h"
#include "proto/convert.h"
#include "server/get_reply.h"

namespace embank {
namespace {

template <typename Response>
grpc::Status Reply(absl::StatusOr<Response> result, Response* response) {
  if (!result.ok()) return ToGrpc(result.status());
  *response = *std::move(result);
  return grpc::Status::OK;
}

IsCancelled Cancellation(grpc::ServerContext* context) {
  return [context] { return context->IsCancelled(); };
}

class BankService final : public v1::BankService::Service {
 public:
  explicit BankService(Api& api) : api_(api) {}

  grpc::Status ResolveView(grpc::ServerContext* /*context*/, const v1::ResolveViewRequest* request,
                           v1::ResolveViewResponse* response) override {
    const auto in_use = api_.usage().Hold();
    return Reply(api_.ResolveView(*request), response);
  }

  grpc::Status Get(grpc::ServerContext* context, const v1::GetRequest* request,
                   grpc::ServerWriter<v1::GetResponse>* writer) override {
    const auto in_use = api_.usage().Hold();
    const absl::StatusOr<Bank::Request> accepted = api_.Accept(*request);
    if (!accepted.ok()) return ToGrpc(accepted.status());
    const ReplyColumns columns = request->omit_columns() ? ReplyColumns::kNone : ReplyColumns::kAll;
    const SendResponse send = [writer](const v1::GetResponse& response) {
      return writer->Write(response) ? absl::OkStatus()
                                     : absl::CancelledError("the client is gone");
    };
    return ToGrpc(api_.bank().Get(*accepted, Cancellation(context), [&](const Page& page) {
      return SendPage(accepted->views, page, columns, send);
    }));
  }

  grpc::Status GetStatus(grpc::ServerContext* /*context*/, const v1::GetStatusRequest* /*request*/,
                         v1::GetStatusResponse* response) override {
    *response = api_.GetStatus();
    return grpc::Status::OK;
  }

 private:
  Api& api_;
};

class AdminService final : public v1::AdminService::Service {
 public:
  explicit AdminService(Api& api) : api_(api) {}

  grpc::Status AddModel(grpc::ServerContext* /*context*/, const v1::AddModelRequest* request,
                        v1::AddModelResponse* response) override {
    const auto in_use = api_.usage().Hold();
    return Reply(api_.admin().AddModel(*request), response);
  }

  grpc::Status List(grpc::ServerContext* context, const v1::ListRequest* request,
                    v1::ListResponse* response) override {
    const auto in_use = api_.usage().Hold();
    return Reply(api_.admin().List(*request, Cancellation(context)), response);
  }

  grpc::Status Remove(grpc::ServerContext* /*context*/, const v1::RemoveRequest* request,
                      v1::RemoveResponse* response) override {
    const auto in_use = api_.usage().Hold();
    return Reply(api_.admin().Remove(*request), response);
  }

  grpc::Status Verify(grpc::ServerContext* context, const v1::VerifyRequest* request,
                      v1::VerifyResponse* response) override {
    const auto in_use = api_.usage().Hold();
    return Reply(api_.admin().Verify(*request, Cancellation(context)), response);
  }

  grpc::Status Backup(grpc::ServerContext* /*context*/, const v1::BackupRequest* request,
                      v1::BackupResponse* response) override {
    const auto in_use = api_.usage().Hold();
    return Reply(api_.admin().Backup(*request), response);
  }

  grpc::Status Merge(grpc::ServerContext* context, const v1::MergeRequest* request,
                     v1::MergeResponse* response) override {
    const auto in_use = api_.usage().Hold();
    return Reply(api_.admin().Merge(*request, Cancellation(context)), response);
  }

 private:
  Api& api_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeBankService(Api& api) {
  return std::make_unique<BankService>(api);
}

std::unique_ptr<grpc::Service> MakeAdminService(Api& api) {
  return std::make_unique<AdminService>(api);
}

}  // namespace embank
