#include "base/system/cpu_count.h"

#include <map>

#include "tests/support/unit.h"

namespace embank {
namespace {

std::optional<int> CpusUnder(std::string_view membership,
                             const std::map<std::string, std::string>& files) {
  const Scratch folder;
  Must(ReplaceFile(folder / "membership", membership));
  for (const auto& [name, contents] : files) {
    Must(CreateDirectories((folder / "mount" / name).parent_path()));
    Must(ReplaceFile(folder / "mount" / name, contents));
  }
  return CgroupCpus(folder / "membership", folder / "mount");
}

TEST(CgroupCpus, TakesTheTightestQuotaOfTheAncestors) {
  EXPECT_EQ(CpusUnder("0::/job/step/task\n", {{"job/cpu.max", "250000 100000\n"},
                                              {"job/step/cpu.max", "800000 100000\n"},
                                              {"job/step/task/cpu.max", "max 100000\n"},
                                              {"other/cpu.max", "1000 100000\n"}}),
            3);
}

TEST(CgroupCpus, ReadsTheFirstVersionInsideAContainer) {
  EXPECT_EQ(CpusUnder("5:memory:/docker/1\n4:cpu,cpuacct:/docker/1\n",
                      {{"cpu,cpuacct/cpu.cfs_quota_us", "50000\n"},
                       {"cpu,cpuacct/cpu.cfs_period_us", "100000\n"}}),
            1);
}

TEST(CgroupCpus, FindsNoneWithoutAQuota) {
  EXPECT_EQ(CpusUnder("", {}), std::nullopt);
  EXPECT_EQ(CpusUnder("1:cpu:/\n0::/\n", {{"cpu/cpu.cfs_quota_us", "-1\n"},
                                          {"cpu/cpu.cfs_period_us", "100000\n"},
                                          {"cpu.max", "max 100000\n"}}),
            std::nullopt);
}

}  // namespace
}  // namespace embank
