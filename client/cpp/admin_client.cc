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

absl::Status FromAdminCall(const grpc::Status& end) {
  const absl::Status status = FromGrpc(end);
  // Only a daemon that is stopping cancels a call.
  return absl::IsCancelled(status) ? absl::UnavailableError(status.message()) : status;
}

template <typename Request, typename Response>
absl::StatusOr<Response> Call(const std::shared_ptr<grpc::Channel>& channel,
                              grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                                           Response*),
                              const Request& request) {
  grpc::ClientContext context;
  Response response;
  EMBANK_RETURN_IF_ERROR(FromAdminCall((Stub(channel).*method)(&context, request, &response)));
  return response;
}

template <typename Request, typename Response>
absl::StatusOr<Response> Stream(
    const std::shared_ptr<grpc::Channel>& channel,
    std::unique_ptr<grpc::ClientWriter<Request>> (Stub::*method)(grpc::ClientContext*, Response*),
    AdminClient::WriteAll<Request> messages) {
  grpc::ClientContext context;
  Response response;
  const auto writer = (Stub(channel).*method)(&context, &response);
  bool has_ended = false;
  const absl::Status written = messages([&](const Request& request) {
    has_ended = !writer->Write(request);
    return has_ended ? absl::CancelledError("the call has ended") : absl::OkStatus();
  });
  // Even after a failure, so that it returns only once the daemon has undone the call.
  writer->WritesDone();
  const absl::Status end = FromAdminCall(writer->Finish());
  EMBANK_RETURN_IF_ERROR(has_ended || written.ok() ? end : written);
  return response;
}

template <typename Request>
absl::Status SetPath(const std::string& path, Request& request) {
  request.set_path(AbsolutePath(path).string());
  return Within(Quote(path), CheckUtf8(request.path()));
}

}  // namespace

AdminClient::AdminClient(const std::string& address)
    : channel_(OpenChannel(address, absl::Seconds(20)).grpc) {}

absl::StatusOr<v1::AddModelResponse> AdminClient::AddModel(
    const v1::AddModelRequest& request) const {
  return Call(channel_, &Stub::AddModel, request);
}

absl::StatusOr<v1::ListResponse> AdminClient::List(bool count_entries,
                                                   const std::string& dataset) const {
  v1::ListRequest request;
  request.set_dataset(dataset);
  request.set_omit_entries(!count_entries);
  return Call(channel_, &Stub::List, request);
}

absl::StatusOr<v1::RemoveResponse> AdminClient::Remove(const v1::RemoveRequest& request) const {
  return Call(channel_, &Stub::Remove, request);
}

absl::StatusOr<v1::VerifyResponse> AdminClient::Verify(bool drop) const {
  v1::VerifyRequest request;
  request.set_drop(drop);
  return Call(channel_, &Stub::Verify, request);
}

absl::StatusOr<v1::DefineDatasetResponse> AdminClient::DefineDataset(
    WriteAll<v1::DefineDatasetRequest> messages) const {
  return Stream(channel_, &Stub::DefineDataset, messages);
}

absl::StatusOr<v1::ReadInputsResponse> AdminClient::ReadInputs(
    const v1::ReadInputsRequest& request) const {
  return Call(channel_, &Stub::ReadInputs, request);
}

absl::StatusOr<v1::ImportResponse> AdminClient::Import(WriteAll<v1::ImportRequest> messages) const {
  return Stream(channel_, &Stub::Import, messages);
}

absl::Status AdminClient::Backup(const std::string& path) const {
  v1::BackupRequest request;
  EMBANK_RETURN_IF_ERROR(SetPath(path, request));
  return Call(channel_, &Stub::Backup, request).status();
}

absl::StatusOr<v1::MergeResponse> AdminClient::Merge(const std::string& path,
                                                     v1::MergeRequest request) const {
  EMBANK_RETURN_IF_ERROR(SetPath(path, request));
  return Call(channel_, &Stub::Merge, request);
}

}  // namespace embank
