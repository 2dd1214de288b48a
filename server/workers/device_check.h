#pragma once

#include <string_view>

#include "absl/status/status.h"
#include "base/model.h"

namespace embank {

class WorkerStarter;

// For a job that joins a daemon and asks for `devices`, as --device takes them. If that names a
// GPU, fails unless the daemon would compute `model` on one, whichever that is. It starts no worker
// and takes no GPU memory, since a warm store needs neither.
absl::Status CheckDevice(std::string_view devices, const WorkerStarter& starter,
                         const ModelDescription& model);

}  // namespace embank
