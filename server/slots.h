#pragma once

#include <array>
#include <cstddef>
#include <span>

#include "absl/status/statusor.h"
#include "base/file.h"
#include "proto/frames.h"
#include "proto/shared_memory.h"

namespace embank {

// One connection's shared memory. It has no name, so it is freed once both sides have let go of it,
// however they end, and no other user can open it.
class Slots {
 public:
  static constexpr size_t kQuotaBytes = size_t{512} << 20;

  struct Space {
    std::span<char> memory;  // The whole slot.
    Fd new_memory;           // Valid if the client has not been given this memory yet.
  };

  // Makes a slot hold at least `bytes`. With `replace`, its old memory is never written again.
  absl::StatusOr<Space> Reserve(size_t slot, size_t bytes, bool replace);

 private:
  std::array<SharedMemory, kSlotsPerConnection> slots_;
};

}  // namespace embank
