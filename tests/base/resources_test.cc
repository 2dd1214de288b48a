#include "base/system/resources.h"

#include <map>

#include "tests/support/unit.h"

namespace embank {
namespace {

using Files = std::map<std::string, std::string>;

std::optional<int64_t> LimitUnder(decltype(CgroupCpus)& find, std::string_view membership,
                                  const Files& files) {
  const Scratch folder;
  Must(ReplaceFile(folder / "membership", membership));
  for (const auto& [name, contents] : files) {
    Must(CreateDirectories((folder / "mount" / name).parent_path()));
    Must(ReplaceFile(folder / "mount" / name, contents));
  }
  return find(folder / "membership", folder / "mount");
}

std::optional<int64_t> CpusUnder(std::string_view membership, const Files& files) {
  return LimitUnder(CgroupCpus, membership, files);
}

TEST(CgroupMemory, TakesTheTightestLimitOfEitherVersion) {
  EXPECT_EQ(LimitUnder(CgroupMemory, "0::/job/step\n",
                       {{"job/memory.max", "8589934592\n"}, {"job/step/memory.max", "max\n"}}),
            int64_t{8} << 30);
  EXPECT_EQ(LimitUnder(CgroupMemory, "5:memory:/docker/1\n",
                       {{"memory/memory.limit_in_bytes", "4096\n"}}),
            4096);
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
