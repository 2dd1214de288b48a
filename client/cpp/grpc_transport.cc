#include <grpcpp/grpcpp.h>
#include <unistd.h>

#include "client/cpp/transport.h"
#include "embank/v1/admin.grpc.pb.h"
#include "embank/v1/embank.grpc.pb.h"
#include "net/channel.h"
#include "proto/convert.h"

namespace embank {
namespace {

class GrpcTransport final : public Transport {
 public:
  explicit GrpcTransport(Channel channel)
      : channel_(std::move(channel)), bank_(channel_.grpc), admin_(channel_.grpc) {}

  absl::StatusOr<Reply> Call(v1::LocalRequest& request, absl::Time deadline) override {
    if (getpid() != process_) {
      return absl::FailedPreconditionError(
          "this client connected over gRPC before the process forked, and gRPC does not survive a "
          "fork. Connect only after the fork, or use the daemon's Unix socket with shared memory.");
    }
    grpc::ClientContext context;
    context.set_deadline(absl::ToChronoTime(deadline));
    channel_.Sign(context);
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
    // A daemon cancels a call only if it is stopping, or if the call has stalled.
    if (status.error_code() == grpc::CANCELLED)
      return absl::UnavailableError(status.error_message());
    return FromGrpc(status);
  }

 private:
  const pid_t process_ = getpid();
  const Channel channel_;
  v1::BankService::Stub bank_;
  v1::AdminService::Stub admin_;
};

}  // namespace

std::unique_ptr<Transport> MakeGrpcTransport(const std::string& address,
                                             absl::Duration connect_timeout,
                                             const Credentials& credentials) {
  return std::make_unique<GrpcTransport>(OpenChannel(address, connect_timeout, credentials));
}

}  // namespace embank
