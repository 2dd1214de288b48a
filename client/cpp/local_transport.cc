#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <utility>

#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "base/status.h"
#include "client/cpp/transport.h"
#include "net/frames.h"
#include "net/shared_memory.h"
#include "proto/convert.h"

namespace embank {
namespace {

// Each is a mapping, and vm.max_map_count allows a process 65,530 by default.
constexpr int kMostLeasedSlots = 8192;
std::atomic<int> leased_slots = 0;

// Rises on both sides of every fork of this process.
uint64_t ForkCount() {
  static std::atomic<uint64_t> count = 0;
  [[maybe_unused]] static const int kRegistered =
      pthread_atfork([] { ++count; }, [] { ++count; }, nullptr);
  return count;
}

struct Slot {
  SharedMemory memory;
  std::atomic<bool> leased = false;
  uint64_t forks_before_lease = 0;
};

absl::Status TimedOut() { return absl::DeadlineExceededError("the daemon did not answer in time"); }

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
    if (request.has_get() && can_map_ && slot != slots_.end() && leased_slots < kMostLeasedSlots) {
      // After a fork, another process may hold a batch in it.
      if (*slot != nullptr && (*slot)->forks_before_lease != ForkCount()) *slot = nullptr;
      request.mutable_slot()->set_slot(slot - slots_.begin());
      request.mutable_slot()->set_replace(*slot == nullptr);
    }
    Reply reply;
    absl::StatusOr<Fd> new_memory = Exchange(request, deadline, reply);
    if (!new_memory.ok()) return absl::Now() < deadline ? new_memory.status() : TimedOut();
    if (slot == slots_.end()) return reply;

    // The daemon may have replaced the memory, and then not used it.
    if (reply.last.new_slot_bytes() > 0) {
      absl::StatusOr<SharedMemory> memory =
          SharedMemory::Map(*new_memory, reply.last.new_slot_bytes());
      if (!memory.ok()) {
        can_map_ = false;
        return Call(request, deadline);
      }
      *slot = std::make_shared<Slot>();
      (*slot)->memory = *std::move(memory);
      (*slot)->forks_before_lease = ForkCount();
    }
    if (reply.last.placements().empty()) return reply;
    if (*slot == nullptr) return absl::InternalError("the daemon used a slot that it never sent");
    const std::span<char> bytes = (*slot)->memory.bytes();
    reply.placed_values = {bytes.data(), bytes.size()};
    (*slot)->leased = true;
    (*slot)->forks_before_lease = ForkCount();
    ++leased_slots;
    reply.slot = std::shared_ptr<const void>(bytes.data(), [held = *slot](const void*) {
      held->leased = false;
      --leased_slots;
    });
    return reply;
  }

 private:
  // Returns the descriptor that came with the last message.
  absl::StatusOr<Fd> Exchange(const v1::LocalRequest& request, absl::Time deadline,
                              Reply& reply) const {
    // For a daemon that stops within a message. Zero would mean no limit.
    const timeval left = absl::ToTimeval(std::max(deadline - absl::Now(), absl::ZeroDuration()) +
                                         absl::Milliseconds(10));
    for (const int timeout : {SO_SNDTIMEO, SO_RCVTIMEO})
      setsockopt(socket_.get(), SOL_SOCKET, timeout, &left, sizeof(left));
    EMBANK_RETURN_IF_ERROR(SendFrame(socket_.get(), request));
    Fd attached;
    while (!reply.last.last()) {
      EMBANK_RETURN_IF_ERROR(AwaitReadable(deadline));
      EMBANK_ASSIGN_OR_RETURN(attached, ReceiveFrame(socket_.get(), reply.last));
      if (reply.last.has_get()) reply.parts.push_back(std::move(*reply.last.mutable_get()));
    }
    return attached;
  }

  absl::Status AwaitReadable(absl::Time deadline) const {
    for (absl::Duration left; (left = deadline - absl::Now()) > absl::ZeroDuration();) {
      pollfd watched{.fd = socket_.get(), .events = POLLIN};
      if (poll(&watched, 1,
               static_cast<int>(absl::ToInt64Milliseconds(std::min(left, absl::Hours(1)))) + 1) > 0)
        return absl::OkStatus();
    }
    return TimedOut();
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
      // Over its parent's connections, a forked child would get the parent's replies.
      if (const pid_t process = getpid(); std::exchange(process_, process) != process)
        idle_.clear();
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
  pid_t process_ ABSL_GUARDED_BY(mutex_) = getpid();  // That `idle_` belongs to.
};

}  // namespace

std::unique_ptr<Transport> MakeLocalTransport(std::string socket_path) {
  return std::make_unique<LocalTransport>(std::move(socket_path));
}

}  // namespace embank
