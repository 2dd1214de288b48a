#include <poll.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <utility>

#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "base/status.h"
#include "client/cpp/transport.h"
#include "proto/convert.h"
#include "proto/frames.h"
#include "proto/shared_memory.h"

namespace embank {
namespace {

struct Slot {
  SharedMemory memory;
  std::atomic<bool> leased = false;
};

// Carries one call at a time.
class Connection {
 public:
  explicit Connection(Fd socket) : socket_(std::move(socket)) {}

  // After a failure, the connection is of no more use.
  absl::StatusOr<Reply> Call(v1::LocalRequest& request, absl::Time deadline) {
    // With every slot held by a batch, the values come in the messages.
    auto* slot = std::ranges::find_if(
        slots_, [](const auto& each) { return each == nullptr || !each->leased; });
    request.clear_slot();
    if (request.has_get() && can_map_ && slot != slots_.end())
      request.mutable_slot()->set_slot(slot - slots_.begin());
    EMBANK_RETURN_IF_ERROR(SendFrame(socket_.get(), request));

    Reply reply;
    Fd new_memory;
    while (!reply.last.last()) {
      EMBANK_RETURN_IF_ERROR(AwaitReadable(deadline));
      EMBANK_ASSIGN_OR_RETURN(new_memory, ReceiveFrame(socket_.get(), reply.last));
      if (reply.last.has_get()) reply.parts.push_back(std::move(*reply.last.mutable_get()));
    }
    if (reply.last.placements().empty() || slot == slots_.end()) return reply;

    if (reply.last.new_slot_bytes() > 0) {
      absl::StatusOr<SharedMemory> memory =
          SharedMemory::Map(new_memory, reply.last.new_slot_bytes());
      if (!memory.ok()) {
        can_map_ = false;
        return Call(request, deadline);
      }
      *slot = std::make_shared<Slot>();
      (*slot)->memory = *std::move(memory);
    }
    if (*slot == nullptr) return absl::InternalError("the daemon used a slot that it never sent");
    const std::span<char> bytes = (*slot)->memory.bytes();
    reply.placed_values = {bytes.data(), bytes.size()};
    (*slot)->leased = true;
    reply.slot = std::shared_ptr<const void>(bytes.data(),
                                             [held = *slot](const void*) { held->leased = false; });
    return reply;
  }

 private:
  absl::Status AwaitReadable(absl::Time deadline) const {
    for (absl::Duration left; (left = deadline - absl::Now()) > absl::ZeroDuration();) {
      pollfd watched{.fd = socket_.get(), .events = POLLIN};
      if (poll(&watched, 1,
               static_cast<int>(absl::ToInt64Milliseconds(std::min(left, absl::Hours(1)))) + 1) > 0)
        return absl::OkStatus();
    }
    return absl::DeadlineExceededError("the daemon did not answer in time");
  }

  Fd socket_;
  bool can_map_ = true;
  std::array<std::shared_ptr<Slot>, kSlotsPerConnection> slots_;
};

class LocalTransport final : public Transport {
 public:
  explicit LocalTransport(std::string path) : path_(std::move(path)) {}

  absl::StatusOr<Reply> Call(v1::LocalRequest& request, absl::Time deadline) override {
    EMBANK_ASSIGN_OR_RETURN(Connection connection, TakeConnection());
    EMBANK_ASSIGN_OR_RETURN(Reply reply, connection.Call(request, deadline));
    const absl::Status status =
        reply.last.has_error() ? FromProto(reply.last.error()) : absl::OkStatus();
    // A daemon that is busy may have refused the connection itself.
    if (!IsBusy(status)) {
      const absl::MutexLock lock(mutex_);
      idle_.push_back(std::move(connection));
    }
    EMBANK_RETURN_IF_ERROR(status);
    return reply;
  }

 private:
  absl::StatusOr<Connection> TakeConnection() {
    {
      const absl::MutexLock lock(mutex_);
      if (!idle_.empty()) {
        Connection connection = std::move(idle_.back());
        idle_.pop_back();
        return connection;
      }
    }
    absl::StatusOr<Fd> socket = ConnectUnix(path_);
    if (!socket.ok()) return absl::UnavailableError(socket.status().message());
    return Connection(*std::move(socket));
  }

  const std::string path_;
  absl::Mutex mutex_;
  std::vector<Connection> idle_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

std::unique_ptr<Transport> MakeLocalTransport(std::string socket_path) {
  return std::make_unique<LocalTransport>(std::move(socket_path));
}

}  // namespace embank
