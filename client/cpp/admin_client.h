#pragma once

#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "embank/v1/admin.pb.h"

namespace grpc {
class Channel;
}  // namespace grpc

namespace embank {

// The calls of embank/v1/admin.proto on whole stores. They have no time limit. UNAVAILABLE means
// that the daemon is gone. Thread-safe.
class AdminClient {
 public:
  template <typename Request>
  using Write = absl::FunctionRef<absl::Status(const Request&)>;
  // Writes the messages of a call. If it fails, the call changes nothing.
  template <typename Request>
  using WriteAll = absl::FunctionRef<absl::Status(Write<Request>)>;

  // `address` is that of a store's own socket.
  explicit AdminClient(const std::string& address);

  absl::StatusOr<v1::AddModelResponse> AddModel(const v1::AddModelRequest& request) const;
  absl::StatusOr<v1::ListResponse> List(bool count_entries, const std::string& dataset = "") const;
  absl::StatusOr<v1::RemoveResponse> Remove(const v1::RemoveRequest& request) const;
  absl::StatusOr<v1::VerifyResponse> Verify(bool drop) const;
  absl::StatusOr<v1::DefineDatasetResponse> DefineDataset(
      WriteAll<v1::DefineDatasetRequest> messages) const;
  absl::StatusOr<v1::ReadInputsResponse> ReadInputs(const v1::ReadInputsRequest& request) const;
  absl::StatusOr<v1::ImportResponse> Import(WriteAll<v1::ImportRequest> messages) const;
  // These take a path from the working directory.
  absl::Status Backup(const std::string& path) const;
  absl::StatusOr<v1::MergeResponse> Merge(const std::string& path, v1::MergeRequest request) const;

 private:
  std::shared_ptr<grpc::Channel> channel_;
};

}  // namespace embank
