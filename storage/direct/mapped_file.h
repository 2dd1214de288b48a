#pragma once

#include <memory>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "base/system/file.h"

namespace embank {

// A whole file, read through the page cache without a copy. It holds no descriptor.
class MappedFile {
 public:
  // Null if it can't be mapped, or if this process has too many of them.
  static std::shared_ptr<const MappedFile> Open(const fs::path& path);

  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  // Touch them only within SurviveBusError.
  std::string_view bytes() const { return bytes_; }

 private:
  explicit MappedFile(std::string_view bytes) : bytes_(bytes) {}

  const std::string_view bytes_;
};

// A page that has been cut off its file, or that the disk can't read, raises SIGBUS. This then
// abandons `read` without running its destructors, and returns false.
bool SurviveBusError(absl::FunctionRef<void()> read);

}  // namespace embank
