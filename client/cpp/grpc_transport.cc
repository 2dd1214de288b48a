#include <grpcpp/grpcpp.h>

#include <algorithm>

#include "client/cpp/transport.h"
#include "embank/v1/admin.grpc.pb.h"
#include "embank/v1/embank.grpc.pb.h"
#include "proto/convert.h"
#include "proto/frames.h"

namespace embank {
namespace {

std::shared_ptr<grpc::Channel> OpenChannel(const std::string& address,
                                           absl::Duration connect_timeout) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // Otherwise it would inherit the back-off of an earlier channel to this address.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // Despite its name, this bounds one attempt to connect.
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS,
                   static_cast<int>(absl::ToInt64Milliseconds(
                       std::clamp(connect_timeout, absl::Seconds(1), absl::Seconds(20)))));
  // Notices a host that has gone away during a long call.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 30'000);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  return grpc::CreateCustomChannel(GrpcTarget(address), grpc::InsecureChannelCredentials(),
                                   arguments);
}

class GrpcTransport final : public Transport {
 public:
  explicit GrpcTransport(const std::shared_ptr<grpc::Channel>& channel)
      : bank_(channel), admin_(channel) {}

  absl::StatusOr<Reply> Call(v1::LocalRequest& request, absl::Time deadline) override {
    grpc::ClientContext context;
    context.set_deadline(absl::ToChronoTime(deadline));
    Reply reply;
    grpc::Status status;
    if (request.has_get()) {
      const auto stream = bank_.Get(&context, request.get());
      for (v1::GetResponse part; stream->Read(&part);) reply.parts.emplace_back().Swap(&part);
      status = stream->Finish();
    } else if (request.has_resolve_view()) {
      status =
          bank_.ResolveView(&context, request.resolve_view(), reply.last.mutable_resolve_view());
    } else if (request.has_add_model()) {
      status = admin_.AddModel(&context, request.add_model(), reply.last.mutable_add_model());
    } else {
      status = bank_.GetStatus(&context, request.get_status(), reply.last.mutable_get_status());
    }
    if (status.ok()) return reply;
    // Only a daemon that is stopping cancels a call.
    if (status.error_code() == grpc::CANCELLED)
      return absl::UnavailableError(status.error_message());
    return FromGrpc(status);
  }

 private:
  v1::BankService::Stub bank_;
  v1::AdminService::Stub admin_;
};

}  // namespace

std::unique_ptr<Transport> MakeGrpcTransport(const std::string& address,
                                             absl::Duration connect_timeout) {
  return std::make_unique<GrpcTransport>(OpenChannel(address, connect_timeout));
}

}  // namespace embank
