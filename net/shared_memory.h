#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <span>
#include <utility>

#include "absl/status/statusor.h"
#include "base/system/file.h"

namespace embank {

// A writable mapping of a slot of embank/v1/local.proto.
class SharedMemory {
 public:
  static absl::StatusOr<SharedMemory> Map(const Fd& fd, size_t bytes) {
    void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd.get(), 0);
    if (start == MAP_FAILED) return ErrnoError("cannot map shared memory");
    SharedMemory memory;
    memory.bytes_ = {static_cast<char*>(start), bytes};
    return memory;
  }

  SharedMemory() = default;
  SharedMemory(SharedMemory&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
  SharedMemory& operator=(SharedMemory&& other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~SharedMemory() {
    if (!bytes_.empty()) munmap(bytes_.data(), bytes_.size());
  }

  std::span<char> bytes() const { return bytes_; }

 private:
  std::span<char> bytes_;
};

}  // namespace embank
