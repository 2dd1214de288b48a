#pragma once

#include "absl/status/statusor.h"
#include "embank/v1/admin.pb.h"
#include "server/core/models.h"
#include "server/core/semaphore.h"
#include "storage/store.h"

namespace embank {

// The calls of embank/v1/admin.proto, but for those in server/datasets. Thread-safe.
class Admin {
 public:
  // A replica has nothing but its base, and lists that as its store.
  Admin(Store& store, Models& models, bool is_replica)
      : store_(store), models_(models), is_replica_(is_replica) {}

  absl::StatusOr<v1::AddModelResponse> AddModel(const v1::AddModelRequest& request);
  absl::StatusOr<v1::ListResponse> List(const v1::ListRequest& request,
                                        const IsCancelled& cancelled);
  absl::StatusOr<v1::RemoveResponse> Remove(const v1::RemoveRequest& request,
                                            const IsCancelled& cancelled);
  absl::StatusOr<v1::VerifyResponse> Verify(const v1::VerifyRequest& request,
                                            const IsCancelled& cancelled);
  absl::StatusOr<v1::BackupResponse> Backup(const v1::BackupRequest& request,
                                            const IsCancelled& cancelled);
  absl::StatusOr<v1::MergeResponse> Merge(const v1::MergeRequest& request,
                                          const IsCancelled& cancelled);

 private:
  Store& store_;
  Models& models_;
  const bool is_replica_;
};

}  // namespace embank
