#include "base/system/nvidia.h"

#include <cstdlib>

#include "tests/support/unit.h"

namespace embank {
namespace {

TEST(ExpectsGpu, SeesACardThatHasNoDriverUnlessItIsHidden) {
  const std::optional<std::string> visible = GetEnv("CUDA_VISIBLE_DEVICES");
  unsetenv("CUDA_VISIBLE_DEVICES");
  const Scratch root;
  const bool has_real_gpu = ExpectsGpu(root / "");
  const auto plug_in = [&root](const std::string& vendor, const std::string& kind) {
    const fs::path device = root / "sys/bus/pci/devices" / (vendor + kind);
    Must(CreateDirectories(device));
    Must(ReplaceFile(device / "vendor", vendor + "\n"));
    Must(ReplaceFile(device / "class", kind + "\n"));
    return ExpectsGpu(root / "");
  };
  EXPECT_EQ(plug_in("0x8086", "0x030000"), has_real_gpu);  // Intel's graphics.
  EXPECT_EQ(plug_in("0x10de", "0x068000"), has_real_gpu);  // NVIDIA's bridge.
  EXPECT_TRUE(plug_in("0x10de", "0x030200"));

  for (const char* none : {"", "-1"}) {
    setenv("CUDA_VISIBLE_DEVICES", none, 1);
    EXPECT_FALSE(ExpectsGpu(root / ""));
  }
  setenv("CUDA_VISIBLE_DEVICES", "7", 1);
  EXPECT_TRUE(ExpectsGpu(root / ""));
  unsetenv("CUDA_VISIBLE_DEVICES");
  if (visible) setenv("CUDA_VISIBLE_DEVICES", visible->c_str(), 1);
}

}  // namespace
}  // namespace embank
