#include "server/local/slots.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "base/status.h"

namespace embank {

// Small pages take many times longer to get than to fill. If the kernel declines, they do as well.
void Slots::Slot::AskForHugePages(size_t bytes) {
  constexpr size_t kPage = SharedMemory::kHugePageBytes;
  constexpr int kCollapse = 25;  // MADV_COLLAPSE, since Linux 6.1.
  if (bytes < kPage / 2) return;
  for (; huge_bytes < bytes && huge_bytes + kPage <= memory.bytes().size(); huge_bytes += kPage) {
    memory.bytes()[huge_bytes] = 0;  // It takes no range that is all a hole.
    madvise(&memory.bytes()[huge_bytes], kPage, kCollapse);
  }
}

absl::StatusOr<Slots::Space> Slots::Reserve(size_t slot, size_t bytes, bool replace,
                                            bool will_grow) {
  SharedMemory& memory = slots_.at(slot).memory;
  const size_t old_size = memory.bytes().size();
  // One very large batch must not keep the quota, and that much memory, for good.
  const bool is_wasteful = old_size > kQuotaBytes / 4 && bytes < old_size / 8;
  if (!replace && !is_wasteful && old_size > 0 && old_size >= bytes) {
    slots_[slot].AskForHugePages(bytes);
    return Space{.memory = memory.bytes()};
  }
  slots_[slot] = {};

  size_t room = kQuotaBytes;
  for (const Slot& other : slots_) room -= other.memory.bytes().size();
  if (bytes > room || room == 0)
    return absl::ResourceExhaustedError("the connection's shared memory is used up");
  // Room to grow costs nothing until it is written, and a new slot costs a fault for every page.
  constexpr size_t kMostSpare = 32 << 20;
  const size_t spare = will_grow ? kMostSpare : std::clamp<size_t>(2 * bytes, 1 << 20, kMostSpare);
  const size_t size = std::min(bytes + spare, room);
  EMBANK_ASSIGN_OR_RETURN(std::shared_ptr permit, all_slots_.TryAcquire(size));

  Fd fd(memfd_create("embank-batch", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  // Sealed, so that a client can't crash the daemon by shrinking it.
  if (!fd.valid() || ftruncate(fd.get(), static_cast<off_t>(size)) != 0 ||
      fcntl(fd.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    return ErrnoError("cannot make shared memory");
  }
  EMBANK_ASSIGN_OR_RETURN(memory, SharedMemory::Map(fd, size));
  slots_[slot].permit = std::move(permit);
  slots_[slot].AskForHugePages(bytes);
  return Space{.memory = memory.bytes(), .new_memory = std::move(fd)};
}

}  // namespace embank
