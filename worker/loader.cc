// The program embank-worker. Its code is in a library that it loads apart, so that the libraries of
// that code stay hidden from LibTorch, which may bring another version of protobuf.

#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>

int main(int argc, char** argv) {
  const auto prefix = std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path();
  void* const code = dlopen((prefix / "lib/embank/worker.so").c_str(), RTLD_NOW | RTLD_LOCAL);
  if (code == nullptr) {
    std::fprintf(stderr, "embank-worker: %s\n", dlerror());
    return EXIT_FAILURE;
  }
  return reinterpret_cast<int (*)(int, char**)>(dlsym(code, "EmbankWorkerMain"))(argc, argv);
}
