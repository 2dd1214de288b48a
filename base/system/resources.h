// How much of its host this process may use.

#pragma once

#include <cstdint>
#include <optional>

#include "base/system/file.h"

namespace embank {

// Under its affinity and its control groups' quotas.
int AvailableCpus();
// In bytes, with what it has already and with the page cache.
uint64_t AvailableMemory();
// The bytes that it could take on top of what it has, if the page cache gave way.
int64_t FreeMemory();
// With the pages of mapped files.
int64_t ResidentMemory();

// The tightest limit on the groups that `membership` lists as /proc/self/cgroup does. Both versions
// of control groups count. CPUs are rounded up.
std::optional<int64_t> CgroupCpus(const fs::path& membership, const fs::path& mount);
std::optional<int64_t> CgroupMemory(const fs::path& membership, const fs::path& mount);

}  // namespace embank
