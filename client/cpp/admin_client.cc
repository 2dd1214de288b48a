#include "client/cpp/admin_client.h"

#include "base/status.h"
#include "base/system/file.h"
#include "base/text.h"
#include "embank/v1/admin.grpc.pb.h"
#include "net/channel.h"
#include "proto/convert.h"

namespace embank {
namespace {

using Stub = v1::AdminService::Stub;

template <typename Request, typename Response>
absl::StatusOr<Response> Call(const std::shared_ptr<grpc::Channel>& channel,
                              grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                                           Response*),
                              const Request& request) {
  grpc::ClientContext context;
  Response response;
  const absl::Status status = FromGrpc((Stub(channel).*method)(&context, request, &response));
  if (status.ok()) return response;
  // Only a daemon that is stopping cancels a call.
  return absl::IsCancelled(status) ? absl::UnavailableError(status.message()) : status;
}

template <typename Request>
absl::StatusOr<Request> RequestFor(const std::string& path) {
  Request request;
  request.set_path(AbsolutePath(path).string());
  EMBANK_RETURN_IF_ERROR(Within(Quote(path), CheckUtf8(request.path())));
  return request;
}

}  // namespace

AdminClient::AdminClient(const std::string& address)
    : channel_(OpenChannel(address, absl::Seconds(20)).grpc) {}

absl::StatusOr<v1::AddModelResponse> AdminClient::AddModel(
    const v1::AddModelRequest& request) const {
  return Call(channel_, &Stub::AddModel, request);
}

absl::StatusOr<v1::ListResponse> AdminClient::List(bool count_entries) const {
  v1::ListRequest request;
  request.set_omit_entries(!count_entries);
  return Call(channel_, &Stub::List, request);
}

absl::Status AdminClient::Remove(const v1::RemoveRequest& request) const {
  return Call(channel_, &Stub::Remove, request).status();
}

absl::StatusOr<v1::VerifyResponse> AdminClient::Verify(bool drop) const {
  v1::VerifyRequest request;
  request.set_drop(drop);
  return Call(channel_, &Stub::Verify, request);
}

absl::Status AdminClient::Backup(const std::string& path) const {
  EMBANK_ASSIGN_OR_RETURN(const auto request, RequestFor<v1::BackupRequest>(path));
  return Call(channel_, &Stub::Backup, request).status();
}

absl::StatusOr<v1::MergeResponse> AdminClient::Merge(const std::string& path) const {
  EMBANK_ASSIGN_OR_RETURN(const auto request, RequestFor<v1::MergeRequest>(path));
  return Call(channel_, &Stub::Merge, request);
}

}  // namespace embank
