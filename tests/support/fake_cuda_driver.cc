// As much of libcuda.so.1 as embank asks: it shows two GPUs, and runs CUDA 12.

#include <cstdio>

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

int cuInit(unsigned /*flags*/) { return 0; }

int cuDriverGetVersion(int* version) {
  *version = 12040;
  return 0;
}

int cuDeviceGetCount(int* count) {
  *count = 2;
  return 0;
}

int cuDeviceGetName(char* name, int size, int /*device*/) {
  std::snprintf(name, size, "Fake GPU");
  return 0;
}
}
// NOLINTEND(readability-identifier-naming)
