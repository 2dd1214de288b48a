#include "base/system/resources.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"

namespace embank {
namespace {

std::optional<int64_t> CpuQuota(const fs::path& group) {
  int64_t quota = 0;  // Without one, the files say "max" or -1.
  int64_t period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return (quota + period - 1) / period;
}

std::optional<int64_t> MemoryLimit(const fs::path& group) {
  for (const char* name : {"memory.max", "memory.limit_in_bytes"}) {
    if (int64_t bytes = 0; std::ifstream(group / name) >> bytes) return bytes;
  }
  return std::nullopt;
}

std::optional<int64_t> Tightest(std::optional<int64_t> (&limit_of)(const fs::path& group),
                                const fs::path& membership, const fs::path& mount) {
  std::optional<int64_t> least;
  std::ifstream file(membership);
  for (std::string line; std::getline(file, line);) {
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() < 3) continue;
    // Inside a container, the group is the mount's root, whatever its path says.
    for (fs::path group = fs::path(fields[2]).relative_path();; group = group.parent_path()) {
      if (const std::optional limit = limit_of(mount / fields[1] / group))
        least = std::min(*limit, least.value_or(*limit));
      if (group.empty()) break;
    }
  }
  return least;
}

std::optional<int64_t> KilobytesIn(const fs::path& file, std::string_view label) {
  std::ifstream words(file);
  int64_t kilobytes = 0;
  for (std::string word; words >> word;) {
    if (word == label && words >> kilobytes) return kilobytes;
  }
  return std::nullopt;
}

}  // namespace

std::optional<int64_t> CgroupCpus(const fs::path& membership, const fs::path& mount) {
  return Tightest(CpuQuota, membership, mount);
}

std::optional<int64_t> CgroupMemory(const fs::path& membership, const fs::path& mount) {
  return Tightest(MemoryLimit, membership, mount);
}

int AvailableCpus() {
  std::array<cpu_set_t, 8> allowed{};  // One holds 1,024 CPUs.
  sched_getaffinity(0, sizeof(allowed), allowed.data());
  const int64_t count = std::max(CPU_COUNT_S(sizeof(allowed), allowed.data()), 1);
  return std::min(count, CgroupCpus("/proc/self/cgroup", "/sys/fs/cgroup").value_or(count));
}

uint64_t AvailableMemory() {
  const int64_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  return std::min(bytes, CgroupMemory("/proc/self/cgroup", "/sys/fs/cgroup").value_or(bytes));
}

int64_t FreeMemory() {
  const int64_t left = static_cast<int64_t>(AvailableMemory()) - ResidentMemory();
  return std::min(left, KilobytesIn("/proc/meminfo", "MemAvailable:").value_or(left >> 10) << 10);
}

int64_t ResidentMemory() { return KilobytesIn("/proc/self/status", "VmRSS:").value_or(0) << 10; }

}  // namespace embank
