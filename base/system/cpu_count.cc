#include "base/system/cpu_count.h"

#include <sched.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"

namespace embank {
namespace {

std::optional<int> Quota(const fs::path& group) {
  int64_t quota = 0;  // Without one, the files say "max" or -1.
  int64_t period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>((quota + period - 1) / period);
}

}  // namespace

std::optional<int> CgroupCpus(const fs::path& membership, const fs::path& mount) {
  std::optional<int> least;
  std::ifstream file(membership);
  for (std::string line; std::getline(file, line);) {
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() < 3) continue;
    // Inside a container, the group is the mount's root, whatever its path says.
    for (fs::path group = fs::path(fields[2]).relative_path();; group = group.parent_path()) {
      if (const std::optional quota = Quota(mount / fields[1] / group))
        least = std::min(*quota, least.value_or(*quota));
      if (group.empty()) break;
    }
  }
  return least;
}

int AvailableCpus() {
  std::array<cpu_set_t, 8> allowed{};  // One holds 1,024 CPUs.
  sched_getaffinity(0, sizeof(allowed), allowed.data());
  const int count = std::max(CPU_COUNT_S(sizeof(allowed), allowed.data()), 1);
  return std::min(count, CgroupCpus("/proc/self/cgroup", "/sys/fs/cgroup").value_or(count));
}

}  // namespace embank
