// The two ways to a daemon. Both take the calls in the form of embank/v1/local.proto.

#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "embank/v1/local.pb.h"
#include "net/credentials.h"

namespace embank {

struct Reply {
  v1::LocalResponse last;
  std::vector<v1::GetResponse> parts;
  // If set, the values are in this memory, from `placed_values` on, and not in `parts`.
  std::shared_ptr<const void> slot;
  std::string_view placed_values;
};

// Thread-safe.
class Transport {
 public:
  virtual ~Transport() = default;

  // UNAVAILABLE if the daemon can't be reached, or goes away.
  virtual absl::StatusOr<Reply> Call(v1::LocalRequest& request, absl::Time deadline) = 0;
};

std::unique_ptr<Transport> MakeGrpcTransport(const std::string& address,
                                             absl::Duration connect_timeout,
                                             const Credentials& credentials);
std::unique_ptr<Transport> MakeLocalTransport(std::string socket_path);

}  // namespace embank
