#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "absl/status/statusor.h"
#include "base/system/file.h"

namespace embank {

// A writable mapping of a slot of embank/v1/local.proto.
class SharedMemory {
 public:
  static constexpr size_t kHugePageBytes = 2 << 20;

  // At an address that allows huge pages.
  static absl::StatusOr<SharedMemory> Map(const Fd& fd, size_t bytes) {
    SharedMemory memory;
    const size_t reserved = bytes + kHugePageBytes;
    void* start = mmap(nullptr, reserved, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) return ErrnoError("cannot map shared memory");
    memory.reserved_ = {static_cast<char*>(start), reserved};
    memory.bytes_ =
        memory.reserved_.subspan(-reinterpret_cast<uintptr_t>(start) % kHugePageBytes, bytes);
    if (mmap(memory.bytes_.data(), bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd.get(),
             0) == MAP_FAILED)
      return ErrnoError("cannot map shared memory");
    return memory;
  }

  SharedMemory() = default;
  SharedMemory(SharedMemory&& other) noexcept
      : reserved_(std::exchange(other.reserved_, {})), bytes_(std::exchange(other.bytes_, {})) {}
  SharedMemory& operator=(SharedMemory&& other) noexcept {
    std::swap(reserved_, other.reserved_);
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~SharedMemory() {
    if (!reserved_.empty()) munmap(reserved_.data(), reserved_.size());
  }

  std::span<char> bytes() const { return bytes_; }

 private:
  std::span<char> reserved_;
  std::span<char> bytes_;
};

}  // namespace embank
