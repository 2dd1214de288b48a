#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "embank/v1/admin.pb.h"
#include "server/daemon.h"

namespace embank {

// A command's models. They stay the same in each daemon that has its store in turn, whatever other
// jobs give their names to.
class JobModels {
 public:
  // Those of `options`, for its devices.
  JobModels(const DaemonOptions& options, bool is_dry_run);

  // `address` is that of a store's own socket. Returns their pinned names. A daemon of this process
  // has the command's devices already, and needs them only for a miss.
  absl::StatusOr<std::vector<std::string>> AddTo(const std::string& address, bool is_own_daemon);

 private:
  std::vector<v1::AddModelRequest> requests_;
};

}  // namespace embank
