#include "corpus/parquet/module.h"

#include <dlfcn.h>

#include <system_error>

#include "base/status.h"

namespace embank {
namespace {

template <typename Function>
absl::StatusOr<Function*> Load(const char* name) {
  std::error_code error;
  const fs::path prefix = fs::read_symlink("/proc/self/exe", error).parent_path().parent_path();
  void* const module = dlopen((prefix / "lib/libembank_parquet.so").c_str(), RTLD_LAZY);
  void* const function = module == nullptr ? nullptr : dlsym(module, name);
  if (function != nullptr) return reinterpret_cast<Function*>(function);
  return Unsupported("cannot load the module for Parquet: ", dlerror());
}

}  // namespace

OpenedReader OpenParquet(const fs::path& path, const ReadOptions& options) {
  EMBANK_ASSIGN_OR_RETURN(const auto open, Load<decltype(EmbankOpenParquet)>("EmbankOpenParquet"));
  OpenedReader reader;
  open(path, options, reader);
  return reader;
}

CreatedWriter CreateParquet(const fs::path& path, const RowFormat& format) {
  EMBANK_ASSIGN_OR_RETURN(const auto create,
                          Load<decltype(EmbankCreateParquet)>("EmbankCreateParquet"));
  CreatedWriter writer;
  create(path, format, writer);
  return writer;
}

}  // namespace embank
