#include "server/local/server.h"

#include <poll.h>
#include <sys/socket.h>

#include <system_error>
#include <utility>

#include "absl/time/clock.h"
#include "base/system/log.h"
#include "embank/v1/local.pb.h"
#include "net/frames.h"
#include "proto/convert.h"

namespace embank {

LocalServer::LocalServer(Fd listening, Bank& bank, const Limits& limits, Access access)
    : listening_(std::move(listening)),
      stall_timeout_(absl::ToTimeval(limits.stall_timeout)),
      limiter_(Limiter::ForConnections(limits)),
      accepting_([this, &bank, access] { Accept(bank, access); }) {}

void LocalServer::Accept(Bank& bank, Access access) {
  while (true) {
    clients_.remove_if([](const Client& client) { return client.left.HasBeenNotified(); });
    pollfd watched{.fd = listening_.get(), .events = POLLIN};
    if (poll(&watched, 1, /*timeout=*/1000) <= 0) {
      refused_.clear();
      continue;
    }
    if ((watched.revents & POLLHUP) != 0) return;
    Fd socket(accept4(listening_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!socket.valid()) {
      absl::SleepFor(absl::Milliseconds(10));  // Out of descriptors, until a client leaves.
      continue;
    }
    for (const int timeout : {SO_RCVTIMEO, SO_SNDTIMEO})
      setsockopt(socket.get(), SOL_SOCKET, timeout, &stall_timeout_, sizeof(stall_timeout_));
    absl::StatusOr<std::shared_ptr<void>> permit = limiter_.TryAcquire();
    if (!permit.ok()) {
      Refuse(std::move(socket), permit.status());
      continue;
    }
    Client& client = clients_.emplace_back();
    client.socket = std::move(socket);
    try {
      client.thread = std::jthread([&client, &bank, access, permit = *std::move(permit)] {
        ServeLocalConnection(client.socket.get(), bank, access);
        shutdown(client.socket.get(), SHUT_RDWR);
        client.left.Notify();
      });
    } catch (const std::system_error& error) {
      LogWarning("cannot start a thread for a client: ", error.what());
      clients_.pop_back();
    }
  }
}

void LocalServer::Refuse(Fd socket, const absl::Status& refusal) {
  v1::LocalResponse response;
  response.set_last(true);
  *response.mutable_error() = ToProto(refusal);
  SendFrame(socket.get(), response).IgnoreError();
  shutdown(socket.get(), SHUT_WR);
  // For a moment it stays open, so that its client can send the request that this answers.
  constexpr size_t kMostRefused = 64;
  refused_.push_back(std::move(socket));
  if (refused_.size() > kMostRefused) refused_.pop_front();
}

void LocalServer::Stop(absl::Time deadline) {
  shutdown(listening_.get(), SHUT_RDWR);
  if (accepting_.joinable()) accepting_.join();
  for (const Client& client : clients_) shutdown(client.socket.get(), SHUT_RD);
  for (const Client& client : clients_) {
    if (!client.left.WaitForNotificationWithDeadline(deadline))
      shutdown(client.socket.get(), SHUT_RDWR);
  }
  clients_.clear();
}

}  // namespace embank
