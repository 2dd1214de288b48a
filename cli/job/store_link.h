// A command's way to a store: through whichever process has that open, or else by opening it.

#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "client/cpp/admin_client.h"
#include "client/cpp/client.h"
#include "server/daemon.h"

namespace embank {

struct StoreLink {
  std::unique_ptr<Daemon> daemon;  // Null if another process has the store.
  std::string address;
  Client client;
  std::vector<std::string> models;  // What the daemon calls each of the models.
};

// Waits for a holder that is starting or stopping.
absl::StatusOr<StoreLink> LinkToStore(const DaemonOptions& options);

enum class StoreUse {
  kRead,  // It may be one that can't be written, such as a base.
  kChange,
  kCreate,  // It is made if it is missing.
};

// Runs `work`, and again if the process that it went through has left meanwhile.
absl::Status Administer(DaemonOptions options, StoreUse use,
                        absl::FunctionRef<absl::Status(const AdminClient&)> work);

// Has `admin` merge the store at `source`, even if another process has that open.
absl::StatusOr<v1::MergeResponse> MergeStore(const AdminClient& admin, const fs::path& source,
                                             const v1::MergeRequest& request = {});

// Whether a user means a view or a model by `start`.
inline bool StartsId(const std::string& start, const std::string& id) {
  return start.size() >= 4 && id.starts_with(start);
}

}  // namespace embank
