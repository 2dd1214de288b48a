#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <span>

#include "absl/status/statusor.h"
#include "base/system/file.h"
#include "net/frames.h"
#include "net/shared_memory.h"
#include "server/core/limits.h"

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

  // `all_slots` counts the bytes of every connection.
  explicit Slots(Limiter& all_slots) : all_slots_(all_slots) {}

  // Makes a slot hold at least `bytes`. With `replace`, its old memory is never written again.
  absl::StatusOr<Space> Reserve(size_t slot, size_t bytes, bool replace, bool will_grow);

 private:
  struct Slot {
    std::shared_ptr<void> permit;
    SharedMemory memory;
    size_t huge_bytes = 0;  // How far it has been asked to have huge pages.

    void AskForHugePages(size_t bytes);
  };

  Limiter& all_slots_;
  std::array<Slot, kSlotsPerConnection> slots_;
};

}  // namespace embank
