#pragma once

#include <memory>
#include <string>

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
  // `address` is that of a store's own socket.
  explicit AdminClient(const std::string& address);

  absl::StatusOr<v1::AddModelResponse> AddModel(const v1::AddModelRequest& request) const;
  absl::StatusOr<v1::ListResponse> List(bool count_entries) const;
  absl::Status Remove(const v1::RemoveRequest& request) const;
  absl::StatusOr<v1::VerifyResponse> Verify(bool drop) const;
  // These take a path from the working directory.
  absl::Status Backup(const std::string& path) const;
  absl::StatusOr<v1::MergeResponse> Merge(const std::string& path) const;

 private:
  std::shared_ptr<grpc::Channel> channel_;
};

}  // namespace embank
