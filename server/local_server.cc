#include "server/local_server.h"

#include <poll.h>
#include <sys/socket.h>

#include <system_error>
#include <utility>

#include "absl/time/clock.h"
#include "base/log.h"

namespace embank {

LocalServer::LocalServer(Fd listening, Api& api, Access access)
    : listening_(std::move(listening)), accepting_([this, &api, access] { Accept(api, access); }) {}

void LocalServer::Accept(Api& api, Access access) {
  while (true) {
    clients_.remove_if([](const Client& client) { return client.left.HasBeenNotified(); });
    pollfd watched{.fd = listening_.get(), .events = POLLIN};
    if (poll(&watched, 1, /*timeout=*/1000) <= 0) continue;
    if ((watched.revents & POLLHUP) != 0) return;
    Fd socket(accept4(listening_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!socket.valid()) {
      absl::SleepFor(absl::Milliseconds(10));  // Out of descriptors, until a client leaves.
      continue;
    }
    Client& client = clients_.emplace_back();
    client.socket = std::move(socket);
    try {
      client.thread = std::jthread([&client, &api, access] {
        ServeLocalConnection(client.socket.get(), api, access);
        shutdown(client.socket.get(), SHUT_RDWR);
        client.left.Notify();
      });
    } catch (const std::system_error& error) {
      LogWarning("cannot start a thread for a client: ", error.what());
      clients_.pop_back();
    }
  }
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
