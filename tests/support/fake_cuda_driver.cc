// As much of libcuda.so.1 as a daemon asks: it shows two GPUs.

// NOLINTBEGIN(readability-identifier-naming)
extern "C" int cuInit(unsigned /*flags*/) { return 0; }

extern "C" int cuDeviceGetCount(int* count) {
  *count = 2;
  return 0;
}
// NOLINTEND(readability-identifier-naming)
