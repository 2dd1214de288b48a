#pragma once

#include <optional>

#include "base/system/file.h"

namespace embank {

// The CPUs that this process may use, under its affinity and its control groups' quotas.
int AvailableCpus();

// The tightest quota, rounded up, on the groups that `membership` lists as /proc/self/cgroup does.
// Both versions of control groups count.
std::optional<int> CgroupCpus(const fs::path& membership, const fs::path& mount);

}  // namespace embank
