// Whatever a client sends on the local socket, each reply can be read, and places its values within
// the memory that the client has been given.

#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <thread>

#include "embank/v1/local.pb.h"
#include "net/frames.h"
#include "server/local/connection.h"
#include "tests/fuzz/replica.h"

namespace embank {
namespace {

void ReadReplies(int socket) {
  uint64_t largest_slot = 0;
  while (true) {
    v1::LocalResponse reply;
    const absl::StatusOr<Fd> memory = ReceiveFrame(socket, reply);
    if (absl::IsUnavailable(memory.status())) return;
    if (!memory.ok() || reply.has_add_model()) std::abort();
    struct stat found{};
    if (memory->valid()) fstat(memory->get(), &found);
    if (std::cmp_not_equal(found.st_size, reply.new_slot_bytes())) std::abort();
    largest_slot = std::max(largest_slot, reply.new_slot_bytes());
    for (const v1::Placement& placement : reply.placements()) {
      if (placement.offset() + placement.size() > largest_slot) std::abort();
    }
  }
}

}  // namespace
}  // namespace embank

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0) std::abort();
  const embank::Fd client(ends[0]);
  const embank::Fd daemon(ends[1]);
  send(client.get(), data, size, MSG_DONTWAIT);
  shutdown(client.get(), SHUT_WR);
  const std::jthread reader(embank::ReadReplies, client.get());
  embank::ServeLocalConnection(daemon.get(), embank::Replica::Instance(), embank::Access::kClient);
  shutdown(daemon.get(), SHUT_RDWR);
  return 0;
}
